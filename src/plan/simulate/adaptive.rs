//! The tasks that read finished shuffles, once AQE has broadcast, split or merged them.

use std::sync::Arc;

use super::{Simulator, Task, cost};
use crate::engine::Loads;
use crate::plan::forecast::{Forecast, Reason, Seen, layout};
use crate::plan::operations::{feeds, summed};
use crate::query::tree::{Cause, Join, Strategy};
use crate::query::{Node, Operator};
use crate::spark::settings::*;
use crate::spark::{Side, aqe, hash};

/// A partition is worth explaining once it has this many times a slot's fair share of the work.
const STANDS_OUT: f64 = 2.0;

struct Shuffle<'a> {
    node: &'a Node,
    loads: Arc<Loads>,
    maps: Vec<Task>,
}

fn shuffled_join(node: &Node) -> Option<&Join> {
    node.as_join().filter(|join| join.strategy == Strategy::Shuffle)
}

fn cause(node: &Node) -> Option<Cause> {
    node.as_exchange().map(|exchange| exchange.cause)
}

impl Shuffle<'_> {
    fn block(&self, map: &Task, partition: usize) -> f64 {
        let group = self.loads.maps_per_group.max(1);
        map.share
            * map
                .covers
                .clone()
                .filter_map(|task| self.loads.blocks.get(&(task / group)))
                .map(|block| block[partition])
                .sum::<f64>()
            / group as f64
    }
}

impl Simulator<'_> {
    fn seen<'s>(&self, shuffle: &'s Shuffle<'_>) -> Seen<'s> {
        let (loads, count) = (&shuffle.loads, shuffle.loads.rows.len());
        let compression = self.engine.compression(shuffle.node, loads);
        let mut compressed: Vec<f64> = loads.bytes.iter().map(|bytes| bytes * compression.mixed).collect();
        for key in &loads.keys.top {
            let partition = hash::partition(key.hash, count);
            let saving = key.bytes
                * (compression.mixed - compression.same_key)
                * (key.rows.value / loads.rows[partition].max(1.0)).min(1.0);
            compressed[partition] = (compressed[partition] - saving).max(loads.bytes[partition] * compression.same_key);
        }
        let mut reported = compressed.clone();
        if aqe::sees_only_averages(count, self.settings) {
            reported.fill(0.0);
            // Map tasks that were recorded together report the same, so each kind is worked out once.
            let group = loads.maps_per_group.max(1);
            let kind =
                |map: &Task| (map.covers.start / group, if group > 1 { (0, 0.0) } else { (map.covers.end, map.share) });
            for alike in shuffle.maps.chunk_by(|a, b| kind(a) == kind(b)) {
                let mut blocks: Vec<f64> = (0..count)
                    .map(|partition| {
                        compressed[partition] * shuffle.block(&alike[0], partition) / loads.rows[partition].max(1.0)
                    })
                    .collect();
                aqe::report_blocks(&mut blocks, self.settings);
                reported.iter_mut().zip(blocks).for_each(|(total, block)| *total += block * alike.len() as f64);
            }
        } else {
            aqe::report_blocks(&mut reported, self.settings);
        }
        let blocks = move |partition: usize| {
            shuffle
                .maps
                .iter()
                .map(|map| shuffle.block(map, partition) / shuffle.loads.rows[partition].max(1.0))
                .collect()
        };
        Seen { reported, compressed, blocks: Box::new(blocks) }
    }

    pub(super) fn reading_shuffles(&mut self, sources: &[&Node], members: &[&Node], region: usize) -> Vec<Task> {
        let maps: Vec<Vec<Task>> = sources.iter().map(|node| self.map_tasks(node)).collect();
        let shuffles =
            sources.iter().zip(maps).map(|(node, maps)| Some(Shuffle { node, loads: self.engine.loads(node)?, maps }));
        let Some(shuffles) = shuffles
            .collect::<Option<Vec<_>>>()
            .filter(|all| all.iter().all(|shuffle| shuffle.loads.rows.len() == all[0].loads.rows.len()))
        else {
            return Vec::new();
        };
        let (settings, adaptive) = (self.settings, self.settings.flag(AQE));
        let join = members.iter().position(|member| shuffled_join(member).is_some());
        let relied_on_by = join.and_then(|at| members[at + 1..].iter().find_map(|member| reliance(member)));
        if let Some(tasks) = join
            .filter(|_| adaptive && relied_on_by.is_none())
            .and_then(|at| self.as_broadcast_join(members[at], &shuffles, region))
        {
            return tasks;
        }
        let seen: Vec<Seen<'_>> = shuffles.iter().map(|shuffle| self.seen(shuffle)).collect();
        let refusal = |at: usize| self.refusal(join.map(|join| members[join]), shuffles[at].node, relied_on_by);
        let pieces = |(at, seen): (usize, &Seen<'_>)| {
            let advisory = settings.number(ADVISORY_SIZE);
            let threshold = match refusal(at) {
                _ if adaptive && cause(shuffles[at].node) == Some(Cause::Rebalance) => advisory,
                None => aqe::skew_threshold(&seen.reported, settings),
                Some(_) => f64::MAX,
            };
            let target = aqe::split_target(&seen.reported, threshold, settings);
            (0..seen.reported.len()).map(|partition| seen.pieces(partition, threshold, target)).collect()
        };
        let pieces: Vec<Vec<Vec<f64>>> = seen.iter().enumerate().map(pieces).collect();
        let is_fixed =
            |shuffle: &Shuffle<'_>| matches!(cause(shuffle.node), Some(Cause::Buckets | Cause::User { counted: true }));
        let may_merge = adaptive && settings.flag(COALESCE) && !shuffles.iter().any(is_fixed);
        let (mut tasks, mut largest_read) = (Vec::new(), (0.0, 0.0));
        for (covers, shares) in layout(&seen, &pieces, may_merge, settings) {
            let read = |measure: fn(&Loads) -> &[f64]| {
                shuffles
                    .iter()
                    .zip(&shares)
                    .map(|(shuffle, share)| share * measure(&shuffle.loads)[covers.clone()].iter().sum::<f64>())
                    .sum::<f64>()
            };
            let (rows, bytes) = (read(|loads| &loads.rows), read(|loads| &loads.bytes));
            largest_read = if bytes > largest_read.1 { (rows, bytes) } else { largest_read };
            tasks.push(Task { covers, share: shares.iter().product(), work: cost(rows, bytes), region });
        }

        let all: Vec<Arc<Loads>> = shuffles.iter().map(|shuffle| shuffle.loads.clone()).collect();
        let (rows, bytes) = (summed(&all, |loads| &loads.rows), summed(&all, |loads| &loads.bytes));
        let output = join
            .and_then(|at| self.engine.emitted(members[at]))
            .map(|emitted| emitted.by_task.clone())
            .unwrap_or_default();
        let work: Vec<f64> =
            (0..rows.len()).map(|at| cost(rows[at], bytes[at]) + output.get(at).unwrap_or(&0.0)).collect();
        let fair = work.iter().sum::<f64>() / settings.slots().min(work.len()).max(1) as f64;
        let heaviest =
            (0..work.len()).max_by(|a, b| work[*a].total_cmp(&work[*b])).filter(|at| work[*at] > STANDS_OUT * fair);
        let split_partitions = (0..work.len()).filter(|at| pieces.iter().any(|shuffle| shuffle[*at].len() > 1)).count();
        let splits = Forecast::Splits {
            partitions: split_partitions,
            pieces: tasks.iter().filter(|task| task.share < 1.0).count(),
        };
        let forecast = match heaviest {
            _ if !adaptive => Forecast::Declines(Reason::Off),
            None if split_partitions > 0 => splits,
            None if work.len() == 1 && work[0] > 20.0 * super::task_overhead(settings) => {
                Forecast::Declines(Reason::NotAJoin)
            }
            None if work.len() > 1 && 2 * work.len() <= settings.slots() => {
                Forecast::Declines(Reason::TooFewPartitions(work.len()))
            }
            None => Forecast::Even(tasks.len()),
            Some(at) => {
                let larger = (0..shuffles.len())
                    .max_by(|a, b| shuffles[*a].loads.bytes[at].total_cmp(&shuffles[*b].loads.bytes[at]))
                    .unwrap_or(0);
                match refusal(larger) {
                    _ if pieces[larger][at].len() > 1 => splits,
                    _ if output.get(at).is_some_and(|output| *output > 10.0 * rows[at]) => {
                        Forecast::Declines(Reason::Output)
                    }
                    reason => Forecast::Declines(reason.unwrap_or_else(|| seen[larger].why_whole(at, settings))),
                }
            }
        };
        (self.result.regions[region].forecast, self.result.regions[region].largest_read) =
            (Some(forecast), largest_read);
        match relied_on_by.filter(|_| split_partitions > 0) {
            Some(_) => self.shuffled_again(tasks, &output, region),
            None => tasks,
        }
    }

    /// Why AQE may not split a shuffle's partitions at all.
    fn refusal(&self, join: Option<&Node>, shuffle: &Node, relied_on_by: Option<&'static str>) -> Option<Reason> {
        let Some((node, join)) = join.and_then(|node| Some((node, node.as_join()?))) else {
            return Some(Reason::NotAJoin);
        };
        let side = Side::BOTH
            .into_iter()
            .find(|side| feeds(&node.inputs[side.index()]).iter().any(|feed| std::ptr::eq(*feed, shuffle)));
        match (side, relied_on_by) {
            (Some(side), _) if !join.kind.may_split(side) => Some(Reason::WrongSide(join.kind, side)),
            _ if side.is_none() || node.inputs.iter().any(|input| cause(input) != Some(Cause::Planner)) => {
                Some(Reason::NotAShuffle)
            }
            _ if !self.settings.flag(AQE) => Some(Reason::Off),
            _ if !self.settings.flag(SKEW_JOIN) => Some(Reason::SkewJoinOff),
            (_, Some(user)) if !self.settings.flag(FORCE_SKEW_JOIN) => Some(Reason::PartitioningNeeded(user)),
            _ => None,
        }
    }

    /// A forced split ends the stage at the join, whose output is then shuffled back into whole partitions.
    fn shuffled_again(&mut self, mut tasks: Vec<Task>, output: &[f64], region: usize) -> Vec<Task> {
        tasks.iter_mut().for_each(|task| task.work += 2.0 * task.part_of(output));
        self.run_stage(&tasks);
        self.result.regions[region].work.clear();
        // The caller adds the join's output to these tasks, which here stands for reading it.
        (0..output.len()).map(|at| Task { covers: at..at + 1, share: 1.0, work: 0.0, region }).collect()
    }

    /// A side that turns out small is broadcast after all, and the other is read where it was written.
    fn as_broadcast_join(&mut self, node: &Node, shuffles: &[Shuffle<'_>], region: usize) -> Option<Vec<Task>> {
        let (join, settings) = (node.as_join()?, self.settings);
        let threshold = settings.optional(AQE_BROADCAST_THRESHOLD).unwrap_or(settings.number(BROADCAST_THRESHOLD));
        let of_side = |side: Side| match feeds(&node.inputs[side.index()])[..] {
            [only] => {
                shuffles.iter().find(|shuffle| std::ptr::eq(shuffle.node, only) && cause(only) == Some(Cause::Planner))
            }
            _ => None,
        };
        let sides = [of_side(Side::Left)?, of_side(Side::Right)?];
        let bytes = |side: Side| sides[side.index()].loads.bytes.iter().sum::<f64>();
        let is_sparse = |side: Side| {
            let rows = &sides[side.index()].loads.rows;
            (1..rows.len().div_ceil(5)).contains(&rows.iter().filter(|rows| **rows > 0.0).count())
        };
        let is_eligible = |side: &Side| {
            let watched = if join.kind.keeps_unmatched(side.other()) { side.other() } else { *side };
            join.kind.may_copy(*side)
                && bytes(*side) <= threshold
                && !is_sparse(watched)
                && join.hints.iter().all(Option::is_none)
        };
        let small =
            [Side::Right, Side::Left].into_iter().filter(is_eligible).min_by(|a, b| bytes(*a).total_cmp(&bytes(*b)))?;
        let probed = sides[small.other().index()];
        let (small_rows, total) =
            (sides[small.index()].loads.rows.iter().sum::<f64>(), probed.loads.rows.iter().sum::<f64>().max(1.0));
        self.result.time += small_rows + small_rows / settings.slots() as f64 + super::task_overhead(settings);
        self.result.regions[region].forecast = Some(Forecast::Broadcasts(small));
        Some(
            probed
                .maps
                .iter()
                .map(|map| Task { covers: 0..probed.loads.rows.len(), share: map.work / total, work: map.work, region })
                .collect(),
        )
    }
}

/// An operator that shares a region with a join beneath it does so because it needs that join's partitioning.
fn reliance(node: &Node) -> Option<&'static str> {
    match &node.op {
        Operator::Aggregate { .. } => Some("aggregate on the same key"),
        Operator::Window(_) => Some("window on the same key"),
        _ => shuffled_join(node).map(|_| "join on the same key"),
    }
}
