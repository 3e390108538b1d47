//! Measures a tree by asking the user's Spark, and turns its answers into loads.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Emitted, Engine, FanOut, Layout, Loads, Measurement, TableProfile, lock};
use crate::cluster::questions::{Input, KeyAnswer, KeyQuestion, Part, beneath_exchanges, size_name};
use crate::cluster::{Answer, Cluster, JoinFacts, Unanswered, optional};
use crate::count::{Count, HotKey, KeyProfile};
use crate::error::{Error, Result};
use crate::query::column::Origin;
use crate::query::tree::{Cause, Combine, Distribution, Join, exprs_of};
use crate::query::{Col, Expr, Node, Operator, default_value, digest};
use crate::spark::{DataType, Side, Value, hash, width};

const LISTED_KEYS: usize = 64;
/// What a question adds to the effort of trials: about forty of them are asked at most.
const QUESTION_EFFORT: u64 = 60_000_000;

/// One input's keys, as Spark counted them.
#[derive(Debug, Default)]
pub struct Counted {
    pub rows: f64,
    pub distinct: f64,
    pub keys: Vec<CountedKey>,
}

#[derive(Debug)]
pub struct CountedKey {
    pub values: Vec<Value>,
    pub rows: f64,
    /// Its rows' variable bytes, over those of the input's mean row.
    pub relative_width: f64,
    /// The share of the map tasks that hold it.
    pub spread: f64,
}

/// One side of an answer.
struct Reading<'a> {
    answer: &'a KeyAnswer,
    input: &'a Input<'a>,
    side: usize,
    join: Option<&'a Join>,
}

impl Engine {
    pub(super) fn measure_remotely(&self, cluster: &Cluster, plan: &Node) -> Result<()> {
        let subqueries = plan.subqueries();
        for node in subqueries.iter().map(Arc::as_ref).chain([plan]).flat_map(Node::descendants) {
            self.measure_node(cluster, node, plan)?;
        }
        Ok(())
    }

    fn measure_node(&self, cluster: &Cluster, node: &Node, plan: &Node) -> Result<()> {
        // A join answers for the exchanges that feed it.
        let feeds_join = || {
            let is_it = |input: &Node| std::ptr::eq(input, node);
            let is_planned =
                node.as_exchange().is_some_and(|exchange| matches!(exchange.cause, Cause::Planner | Cause::Buckets));
            let joins = |tree: &Node| {
                tree.find(&mut |above| above.as_join().filter(|_| above.inputs.iter().any(is_it)).map(drop))
            };
            is_planned && plan.subqueries().iter().map(Arc::as_ref).chain([plan]).find_map(joins).is_some()
        };
        let measured = match &node.op {
            Operator::Scan(_) => return self.lay_out_remotely(cluster, node),
            _ if self.measurement(node).is_some() || feeds_join() => return Ok(()),
            Operator::Join(join) => self.ask_join(cluster, node, join),
            Operator::Exchange(_) | Operator::Write { .. } => self.ask_exchange(cluster, node),
            Operator::Generate(_) => self.ask_rows(cluster, node),
            Operator::Window(window) => {
                let first = window.order_by.first().filter(|_| cluster.client.is_none());
                // With no connection, what a remedy may want to know must be asked now.
                return first.map_or(Ok(()), |key| {
                    optional(cluster.quantiles(&node.inputs[0], &node.keys(Side::Left), &key.column)).map(drop)
                });
            }
            _ => return Ok(()),
        };
        let measurement = match measured {
            Ok(measurement) => measurement,
            Err(Unanswered::Gap(gap)) => Measurement::Unknown(gap),
            Err(Unanswered::Failed(error)) => return Err(error),
        };
        lock(&self.measurements).insert(node.signature, measurement);
        Ok(())
    }

    fn lay_out_remotely(&self, cluster: &Cluster, node: &Node) -> Result<()> {
        let (Operator::Scan(scan), facts) = (&node.op, optional(cluster.scan_facts(node))?.unwrap_or_default()) else {
            return Ok(());
        };
        let bytes = cluster.stored_bytes(&scan.table, &facts);
        let tasks = match facts.files {
            0 => scan.packing.tasks_for(bytes),
            files => scan.packing.split(&vec![bytes as u64 / files as u64; files]).tasks.min(facts.splits),
        }
        .max(1);
        let task_rows = vec![facts.rows / tasks as f64; tasks];
        let layout = Layout { task_rows, files: facts.files, bytes, scale: 1.0, real_tasks: tasks, groups: Vec::new() };
        lock(&self.layouts).insert(node.signature, layout.into());
        Ok(())
    }

    fn ask(&self, cluster: &Cluster, question: &KeyQuestion<'_>) -> Answer<KeyAnswer> {
        self.effort.fetch_add(QUESTION_EFFORT, std::sync::atomic::Ordering::Relaxed);
        let answer = cluster.keys(question)?;
        for (side, input) in question.sides.iter().enumerate() {
            let counted = Reading { answer: &answer, input, side, join: None }.counted(cluster);
            let node = beneath_exchanges(input.node);
            lock(&self.streamed_rows).insert(input.node.signature, counted.rows);
            lock(&self.counted).insert(digest(node, &input.keys, ()), counted.into());
        }
        Ok(answer)
    }

    /// What an earlier question has shown of a node's keys.
    pub(super) fn counted(&self, node: &Node, keys: &[Expr]) -> Option<Arc<Counted>> {
        lock(&self.counted).get(&digest(beneath_exchanges(node), keys, ())).cloned()
    }

    fn ask_join(&self, cluster: &Cluster, node: &Node, join: &Join) -> Answer<Measurement> {
        let input = |side: Side| {
            let node = &node.inputs[side.index()];
            Input { node, keys: join.key_exprs(side), sized: node.output.clone() }
        };
        let is_shuffled = join.strategy == crate::query::tree::Strategy::Shuffle;
        let partitions = if is_shuffled { self.tasks(node) } else { cluster.settings().partitions() };
        let question =
            KeyQuestion { sides: Side::BOTH.map(input).into(), join: Some(node), partitions, top: LISTED_KEYS };
        let mut answer = self.ask(cluster, &question)?;
        rehash_nulls(&mut answer, cluster, join, partitions);
        for (side, input) in question.sides.iter().enumerate() {
            if input.node.as_exchange().is_some() && self.measurement(input.node).is_none() {
                let loads =
                    self.loads_from(cluster, &Reading { answer: &answer, input, side, join: Some(join) }, input.node);
                lock(&self.measurements).insert(input.node.signature, Measurement::Loads(loads.into()));
            }
        }
        let (read, output) = answer
            .parts
            .iter()
            .fold((0.0, 0.0), |(read, output), part| (read + part.rows[0] + part.rows[1], output + part.output));
        let larger = if answer.totals.most[0] >= answer.totals.most[1] { Side::Left } else { Side::Right };
        // A further condition may hide how many pairs the keys alone make.
        let most_pairs = answer.totals.most.iter().flatten().fold(f64::MAX, |least, most| least.min(*most)) * read;
        let pairs = if join.condition.is_empty() { output } else { most_pairs };
        cluster.note_join(node.signature, JoinFacts { explodes: pairs > 10.0 * read + 1e6, larger });
        let mut fan_outs: Vec<FanOut> = (answer.top.iter())
            .filter(|top| !join.kind.only_filters() && top.output > 0.0 && top.rows.iter().all(|rows| *rows > 1.5))
            .filter_map(|top| {
                Some(FanOut {
                    key: cluster.values_of(top, &question.sides[0].keys)?,
                    rows: top.rows,
                    output: top.output,
                })
            })
            .filter(|fan| join.keys.iter().zip(&fan.key).all(|(pair, value)| pair.null_safe || !value.is_null()))
            .collect();
        fan_outs.sort_by(|a, b| b.output.total_cmp(&a.output));
        let by_task = if is_shuffled {
            by_partition(&answer, partitions, |part| part.output)
        } else {
            self.spread_over_tasks(node, output)
        };
        Ok(Measurement::Emitted(Emitted { by_task, fan_outs, thinned: answer.totals.thinned == Some(1) }.into()))
    }

    fn ask_rows(&self, cluster: &Cluster, node: &Node) -> Answer<Measurement> {
        let sides = vec![Input { node, keys: Vec::new(), sized: Vec::new() }];
        let answer = self.ask(cluster, &KeyQuestion { sides, join: None, partitions: 1, top: 1 })?;
        let by_task = self.spread_over_tasks(node, answer.parts.iter().map(|part| part.rows[0]).sum());
        Ok(Measurement::Emitted(
            Emitted { by_task, fan_outs: Vec::new(), thinned: answer.totals.thinned == Some(1) }.into(),
        ))
    }

    fn ask_exchange(&self, cluster: &Cluster, node: &Node) -> Answer<Measurement> {
        let sized = match node
            .as_exchange()
            .and_then(|exchange| exchange.combine.as_ref())
            .filter(|combine| combine.keeps.is_none())
        {
            Some(Combine { groups, sampled, listed, deduplicated, .. }) => {
                [&groups[..], sampled, listed, deduplicated].concat()
            }
            None => node.output.clone(),
        };
        let keys = node.keys(Side::Left).into_iter().filter(|key| key.gap().is_none()).collect();
        let partitions = node.as_exchange().map_or(1, |exchange| exchange.partitions);
        let question = KeyQuestion {
            sides: vec![Input { node: &node.inputs[0], keys, sized }],
            join: None,
            partitions,
            top: LISTED_KEYS,
        };
        let answer = self.ask(cluster, &question)?;
        Ok(Measurement::Loads(
            self.loads_from(
                cluster,
                &Reading { answer: &answer, input: &question.sides[0], side: 0, join: None },
                node,
            )
            .into(),
        ))
    }

    /// Each task's share of a node's rows, going by the nearest thing beneath it that was counted.
    fn task_shares(&self, node: &Node) -> Vec<f64> {
        let rows = match (self.measurement(node), &node.op) {
            (Some(Measurement::Loads(loads)), _) => loads.rows.clone(),
            (Some(Measurement::Emitted(emitted)), _) => emitted.by_task.clone(),
            (_, Operator::Scan(_)) => self.layout(node).task_rows.clone(),
            _ => node
                .inputs
                .iter()
                .filter(|input| !is_broadcast(input))
                .flat_map(|input| self.task_shares(input))
                .collect(),
        };
        let (tasks, total) = (self.tasks(node).max(1), rows.iter().sum::<f64>());
        if rows.len() == tasks && total > 0.0 {
            rows.iter().map(|rows| rows / total).collect()
        } else {
            vec![1.0 / tasks as f64; tasks]
        }
    }

    fn spread_over_tasks(&self, node: &Node, amount: f64) -> Vec<f64> {
        self.task_shares(node).into_iter().map(|share| share * amount).collect()
    }

    /// `node` is the exchange or the write that the side's rows go into.
    fn loads_from(&self, cluster: &Cluster, reading: &Reading<'_>, node: &Node) -> Loads {
        let (Reading { answer, input, side, join }, exchange) = (reading, node.as_exchange());
        let (combine, shares) =
            (exchange.and_then(|exchange| exchange.combine.as_ref()), self.task_shares(&node.inputs[0]));
        let (partitions, maps) = (self.tasks(node).max(1), shares.iter().filter(|share| **share > 0.0).count() as f64);
        let counted = reading.counted(cluster);
        // Each map task sends a key once, or as often as a limit allows.
        let most_sent = combine.map_or(f64::MAX, |combine| maps * combine.keeps.unwrap_or(1) as f64);
        let uncounted: Vec<&Col> = (input.sized.iter())
            .filter(|column| {
                width::is_variable(&column.data_type)
                    && column.gap.is_none()
                    && !answer.sized.contains(&size_name(column))
            })
            .collect();
        let guess = |column: &&Col| match &column.origin {
            Origin::Table { id, path, .. } => cluster.column_facts(*id, path, &column.data_type).variable_bytes,
            Origin::Computed(_) => 24.0,
        };
        let (guessed, merging) =
            (uncounted.iter().map(guess).sum::<f64>(), combine.filter(|combine| combine.keeps.is_none()));
        let fixed = merging.map_or_else(
            || width::fixed(node.output.iter().map(|column| &column.data_type)),
            |combine| width::fixed(combine.groups.iter().map(|column| &column.data_type).chain(&combine.buffers)),
        ) as f64;
        let listed = merging.map(|combine| &combine.listed).filter(|listed| !listed.is_empty());
        let bytes_of = |sent: f64, rows: f64, variable: f64| match listed {
            Some(listed) => {
                sent * fixed
                    + variable
                    + rows
                        * (guessed
                            + listed.iter().map(|column| width::array_slot(&column.data_type)).sum::<usize>() as f64)
            }
            None => sent * (fixed + guessed + variable / rows.max(1.0)),
        };
        let sent = |part: &Part| if combine.is_some() { capped_rows(part, most_sent) } else { part.rows[*side] };
        let bytes = |part: &Part| bytes_of(sent(part), part.rows[*side], part.bytes[*side]);
        let placed = |amount: &dyn Fn(&Part) -> f64| match exchange.map(|exchange| exchange.distribution) {
            Some(Distribution::Hash | Distribution::HashSpreadingNulls | Distribution::Range) => {
                by_partition(answer, partitions, amount)
            }
            Some(_) => vec![answer.parts.iter().map(amount).sum::<f64>() / partitions as f64; partitions],
            None => self.spread_over_tasks(&node.inputs[0], answer.parts.iter().map(amount).sum()),
        };
        let (rows, bytes) = (placed(&sent), placed(&bytes));
        let mut top: Vec<(HotKey, f64)> = (answer.top.iter().filter(|top| top.rows[*side] > 0.0))
            .filter_map(|top| {
                let (values, rows) =
                    (hashed(cluster.values_of(top, &input.keys)?, &input.keys, *join), top.rows[*side].min(most_sent));
                let key = HotKey {
                    values,
                    hash: top.hash,
                    rows: Count::exact(rows),
                    bytes: bytes_of(rows, top.rows[*side], top.bytes[*side]),
                };
                Some((key, reading.spread(top.maps[*side])))
            })
            .collect();
        top.sort_by(|a, b| b.0.rows.value.total_cmp(&a.0.rows.value));
        let is_hashed = exchange.is_some_and(|exchange| exchange.distribution == Distribution::Hash);
        let (blocks, maps_per_group) = blocks(&rows, &shares, if is_hashed { &top } else { &[] });
        let keys =
            KeyProfile { top: top.into_iter().map(|(key, _)| key).collect(), ..reading.profile(cluster, LISTED_KEYS) };
        Loads {
            files: rows.iter().map(|rows| rows.min(keys.distinct.value.max(1.0))).collect(),
            keys: KeyProfile { null_rows: keys.null_rows.min(rows.iter().sum()), ..keys },
            rows,
            bytes,
            blocks,
            maps_per_group,
            rows_before: counted.rows,
            thinned: answer.totals.thinned == Some(1),
            guesses_bytes: !uncounted.is_empty()
                || input
                    .sized
                    .iter()
                    .any(|column| column.data_type.is_nested() || column.data_type == DataType::Unknown),
        }
    }

    pub(super) fn profile_remotely(
        &self,
        cluster: &Cluster,
        plan: &Node,
        keys: &[Vec<Col>],
        partitions: usize,
        top: usize,
    ) -> Result<TableProfile> {
        let mut profiles = Vec::new();
        for key in keys {
            let question = KeyQuestion {
                sides: vec![Input { node: plan, keys: exprs_of(key), sized: Vec::new() }],
                join: None,
                partitions,
                top,
            };
            let answer = optional(cluster.keys(&question))?
                .ok_or_else(|| Error::request("these keys cannot be counted by a probe", "choose others"))?;
            let reading = Reading { answer: &answer, input: &question.sides[0], side: 0, join: None };
            let listed = answer.top.iter().filter_map(|top| {
                let values = cluster.values_of(top, &reading.input.keys)?;
                Some(HotKey { values, hash: top.hash, rows: Count::exact(top.rows[0]), bytes: 0.0 })
            });
            let partition_rows = by_partition(&answer, partitions, |part| part.rows[0]);
            let mut profile = KeyProfile { top: listed.collect(), partition_rows, ..reading.profile(cluster, top) };
            profile.top.sort_by(|a, b| b.rows.value.total_cmp(&a.rows.value).then_with(|| a.values.cmp(&b.values)));
            profiles.push((profile.clone(), Count::exact(profile.null_rows)));
        }
        let rows = Count::exact(profiles.first().map_or(0.0, |(profile, _)| profile.rows));
        Ok(TableProfile { rows, keys: profiles, design: None, scale: 1.0 })
    }
}

impl Reading<'_> {
    fn total(&self, amount: impl Fn(&Part) -> [f64; 2]) -> f64 {
        self.answer.parts.iter().map(|part| amount(part)[self.side]).sum()
    }

    fn spread(&self, maps: f64) -> f64 {
        (maps / self.answer.totals.maps[self.side].unwrap_or(1.0).max(1.0)).min(1.0)
    }

    fn counted(&self, cluster: &Cluster) -> Counted {
        let (rows, side) = (self.total(|part| part.rows), self.side);
        let mean_bytes = self.total(|part| part.bytes) / rows.max(1.0);
        let keys = self.answer.top.iter().filter_map(|top| {
            Some(CountedKey {
                values: cluster.values_of(top, &self.input.keys)?,
                rows: top.rows[side],
                relative_width: if mean_bytes > 0.0 {
                    top.bytes[side] / top.rows[side].max(1.0) / mean_bytes
                } else {
                    1.0
                },
                spread: self.spread(top.maps[side]),
            })
        });
        Counted { rows, distinct: self.answer.totals.distinct[side].unwrap_or(0.0), keys: keys.collect() }
    }

    /// All of a profile but its keys and partitions. `asked` keys were to be listed.
    fn profile(&self, cluster: &Cluster, asked: usize) -> KeyProfile {
        let (top, totals) = (&self.answer.top, &self.answer.totals);
        let rank = |key: &crate::cluster::questions::TopKey| {
            key.rows[0] + key.rows[1] + key.output + (key.bytes[0] + key.bytes[1]) / 256.0
        };
        let beyond_list = if top.len() < asked {
            0.0
        } else {
            top.iter().filter(|key| !key.has_null()).map(rank).fold(f64::MAX, f64::min)
        };
        let unreadable =
            top.iter().filter(|key| cluster.values_of(key, &self.input.keys).is_none()).map(|key| key.rows[self.side]);
        KeyProfile {
            rows: self.total(|part| part.rows),
            null_rows: totals.nulls[self.side].unwrap_or(0.0),
            distinct: Count::exact(totals.distinct[self.side].unwrap_or(0.0)),
            unlisted_at_most: unreadable.fold(beyond_list, f64::max).min(totals.most[self.side].unwrap_or(0.0)),
            ..KeyProfile::default()
        }
    }
}

fn is_broadcast(node: &Node) -> bool {
    node.as_exchange().is_some_and(|exchange| exchange.distribution == Distribution::Broadcast)
}

fn by_partition(answer: &KeyAnswer, partitions: usize, amount: impl Fn(&Part) -> f64) -> Vec<f64> {
    let mut amounts = vec![0.0; partitions];
    answer.parts.iter().for_each(|part| amounts[part.number % partitions] += amount(part));
    amounts
}

/// A partition's rows if no key counted more than `most` times, between the caps that were counted.
fn capped_rows(part: &Part, most: f64) -> f64 {
    let [once, low, high] = part.capped;
    let between = |from: (f64, f64), to: (f64, f64)| from.1 + (to.1 - from.1) * (most - from.0) / (to.0 - from.0);
    match most {
        ..=8.0 => between((1.0, once), (8.0, low)),
        ..=128.0 => between((8.0, low), (128.0, high)),
        _ => between((8.0, low), (128.0, high)).min(part.rows[0]),
    }
}

/// A join's key as it is hashed, with each `<=>` column as a value and a NULL flag.
fn hashed(values: Vec<Value>, keys: &[Expr], join: Option<&Join>) -> Vec<Value> {
    let expand = |(at, value): (usize, Value)| match value {
        _ if !join.is_some_and(|join| join.keys[at].null_safe) => vec![value],
        Value::Null => vec![default_value(&keys[at].data_type), true.into()],
        _ => vec![value, false.into()],
    };
    values.into_iter().enumerate().flat_map(expand).collect()
}

/// A probe that did not know the key's type could not place the NULL of a `<=>`.
fn rehash_nulls(answer: &mut KeyAnswer, cluster: &Cluster, join: &Join, partitions: usize) {
    let keys = join.key_exprs(Side::Left);
    let ([pair], Some(at)) =
        (&join.keys[..], answer.top.iter().position(|top| cluster.values_of(top, &keys) == Some(vec![Value::Null])))
    else {
        return;
    };
    if !pair.null_safe || keys[0].data_type == DataType::Unknown {
        return;
    }
    let (top, types) = (&mut answer.top[at], [keys[0].data_type.clone(), DataType::Boolean]);
    let right = hash::murmur3_row(&hashed(vec![Value::Null], &keys, Some(join)), &types);
    for (key_hash, sign) in [(std::mem::replace(&mut top.hash, right), -1.0), (right, 1.0)] {
        let [rows, bytes] = [top.rows, top.bytes].map(|amounts| amounts.map(|amount| sign * amount));
        answer.parts.push(Part {
            number: hash::partition(key_hash, partitions),
            rows,
            bytes,
            output: sign * top.output,
            capped: [0.0; 3],
        });
    }
}

/// What each group of map tasks sends to each partition. A hot key comes from as many of them as were seen to hold it.
fn blocks(rows: &[f64], shares: &[f64], hot: &[(HotKey, f64)]) -> (BTreeMap<usize, Vec<f64>>, usize) {
    let per_group = (shares.len() * rows.len()).div_ceil(super::exchange::MAX_BLOCKS).max(1);
    let shares: Vec<f64> = shares.chunks(per_group).map(|group| group.iter().sum()).collect();
    let mut blocks: Vec<Vec<f64>> = shares.iter().map(|share| rows.iter().map(|rows| rows * share).collect()).collect();
    for (key, spread) in hot.iter().filter(|(_, spread)| *spread < 1.0) {
        let holders = (spread * shares.len() as f64).ceil().max(1.0);
        for (at, block) in blocks.iter_mut().enumerate() {
            let share = if (at as f64) < holders { 1.0 / holders } else { 0.0 };
            block[hash::partition(key.hash, rows.len())] += key.rows.value * (share - shares[at]);
        }
    }
    (blocks.into_iter().enumerate().collect(), per_group)
}
