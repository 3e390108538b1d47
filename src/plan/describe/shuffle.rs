//! Everything that is known about one operation.

use super::naming;
use crate::count::Count;
use crate::engine::Engine;
use crate::error::Result;
use crate::plan::draft::Draft;
use crate::plan::heat::{Heat, widened};
use crate::plan::keys::Mask;
use crate::plan::operations::{Kind, Operation, feeds};
use crate::plan::report::{Aqe, HotKey, Shuffle, Tasks};
use crate::plan::search::{Advice, region};
use crate::plan::simulate::Region;
use crate::query::certainty::{Accuracy, Certainty};
use crate::query::tree::{Cause, Distribution};
use crate::query::{Gap, Node, Operator, is_constant};
use crate::spark::memory::{sort_bytes, task_share};
use crate::spark::{Settings, Side, aqe, width};

pub struct Examined<'a> {
    pub operation: Operation<'a>,
    pub heat: Heat,
    pub region: Option<&'a Region>,
    pub shuffle: Shuffle,
}

/// How far the rows that reach a feed, and their partitions, can be trusted.
fn certainty(feed: &Node, engine: &Engine) -> Certainty {
    let mut certainty = Certainty::of(feed);
    let mut estimate =
        |applies: bool, what: &str| applies.then(|| certainty.lower(Accuracy::Estimate, Gap::new(what, feed.span)));
    let thinned = engine.loads(feed).is_some_and(|loads| loads.thinned)
        || engine.emitted(feed).is_some_and(|emitted| emitted.thinned);
    estimate(engine.is_partial(feed), "a sample or an extract");
    estimate(thinned, "a join with too many pairs to test them all");
    match feed.as_exchange() {
        Some(exchange) => {
            estimate(
                exchange.combine.is_some(),
                "how Spark divides the input among map tasks, which combine their rows",
            );
            estimate(
                !matches!(exchange.distribution, Distribution::Hash | Distribution::Broadcast),
                "a placement that Spark chooses at run time",
            );
            certainty.select_by(&exchange.keys, Accuracy::Estimate);
        }
        // A write's tasks are those of the shuffle before it, or else of the scan.
        None if feed.as_join().is_none() => match feeds(feed)[..] {
            [shuffle] if shuffle.signature == feed.inputs[0].signature => return self::certainty(shuffle, engine),
            _ => drop(estimate(true, "how Spark divides the rows among tasks")),
        },
        None => {}
    }
    if feed.as_exchange().is_some_and(|exchange| exchange.may_be_pruned) {
        certainty.lower(Accuracy::UpperBound, Gap::new("a runtime filter that may remove rows", feed.span));
    }
    certainty
}

fn tasks(region: &Region, kind: Kind, settings: &Settings) -> Option<Tasks> {
    let spills = kind != Kind::Write && sort_bytes(region.largest_read.0, region.largest_read.1) > task_share(settings);
    let largest_work = region.work.iter().copied().reduce(f64::max)?;
    Some(Tasks {
        count: region.work.len(),
        largest_work,
        median_work: aqe::median(&region.work.iter().copied().filter(|work| *work > 0.0).collect::<Vec<_>>()),
        memory: if spills { "spills" } else { "fits" },
        work: region.work.clone(),
    })
}

/// The most rows that a node can have, going only by the sizes of the tables.
fn most_rows(node: &Node, engine: &Engine) -> f64 {
    let inputs = node.inputs.iter().map(|input| most_rows(input, engine));
    match &node.op {
        Operator::Scan(scan) if engine.local_table(&scan.table).is_none() => engine.layout(node).task_rows.iter().sum(),
        Operator::Scan(scan) => scan.table.rows * engine.scale_of(&scan.table),
        Operator::Join(join) if join.kind.only_filters() => most_rows(&node.inputs[0], engine),
        Operator::Join(join) => {
            let rows: Vec<f64> = inputs.collect();
            // A side that was counted exactly limits how many partners a row of the other can have.
            let most_partners = |side: Side| {
                let input = &node.inputs[side.index()];
                let loads = engine.loads(input).filter(|_| {
                    input.as_exchange().is_some_and(|exchange| !exchange.keys.is_empty())
                        && certainty(input, engine).accuracy <= Accuracy::UpperBound
                })?;
                let can_match = |key: &&crate::count::HotKey| {
                    join.keys.iter().any(|pair| pair.null_safe) || !key.values.iter().any(crate::spark::Value::is_null)
                };
                Some(
                    loads
                        .keys
                        .top
                        .iter()
                        .filter(can_match)
                        .map(|key| key.rows.high)
                        .fold(loads.keys.unlisted_at_most.max(1.0), f64::max),
                )
            };
            let bound = |side: Side| {
                rows[side.other().index()] * most_partners(side).unwrap_or(rows[side.index()].max(1.0))
                    + rows[side.index()] * f64::from(join.kind.keeps_unmatched(side))
            };
            bound(Side::Left).min(bound(Side::Right))
        }
        Operator::Generate(_) | Operator::Expand { .. } => 1e30,
        _ if node.inputs.is_empty() => 1e30,
        _ => inputs.sum(),
    }
}

fn bounded(value: f64, accuracy: Accuracy, most: impl FnOnce() -> f64) -> Count {
    match accuracy {
        Accuracy::Exact => Count::exact(value),
        Accuracy::UpperBound => Count::between(0.0, value, value),
        Accuracy::Estimate => Count::between(0.0, value, most().max(value)),
    }
}

impl<'a> Examined<'a> {
    pub fn of(draft: &'a Draft, operation: Operation<'a>, engine: &Engine, mask: &Mask) -> Result<Self> {
        let (node, source, settings) = (operation.node, &draft.source, &operation.step.settings);
        let (loads, heat, region) = (operation.loads(engine), Heat::of(&operation, engine)?, region(draft, &operation));
        let of_output = node.as_join().map(|_| certainty(node, engine));
        let least_certain = operation
            .feeds
            .iter()
            .map(|feed| certainty(feed, engine))
            .max_by_key(|certainty| certainty.accuracy)
            .or(of_output.clone())
            .unwrap_or_default();
        let (accuracy, measured) = (least_certain.accuracy, loads.is_ok());
        let reason = match (&loads, &least_certain.cause) {
            (Err(gap), _) => Some(format!(
                "it depends on {} (line {}), which unskew cannot evaluate",
                gap.what,
                source.line(gap.span)
            )),
            (_, Some(cause)) => Some(format!("it depends on {} (line {})", cause.what, source.line(cause.span))),
            _ => None,
        };
        let (loads, total) = (loads.unwrap_or_default(), heat.rows.iter().sum::<f64>());
        let guesses_bytes = loads.iter().any(|loads| loads.guesses_bytes)
            || operation
                .feeds
                .iter()
                .flat_map(|feed| &feed.output)
                .any(|column| column.gap.is_some() && width::is_variable(&column.data_type))
            || operation.feeds.iter().any(|feed| feed.output.iter().any(|column| is_constant(column, feed)));
        let feed_rows = |(feed, loads): (&&Node, &std::sync::Arc<crate::engine::Loads>)| {
            let (rows, accuracy) = (
                loads.rows.iter().sum::<f64>(),
                Certainty::of(feed).accuracy.max(if loads.thinned { Accuracy::Estimate } else { Accuracy::Exact }),
            );
            match feed.as_exchange().filter(|exchange| exchange.combine.is_some()) {
                _ if engine.is_partial(feed) && !engine.is_fair_sample(feed) => {
                    bounded(rows, Accuracy::Estimate, || most_rows(feed, engine))
                }
                _ if engine.is_partial(feed) && accuracy == Accuracy::Exact => widened(
                    Count::between(if rows + 0.5 < loads.rows_before { 0.0 } else { rows }, rows, loads.rows_before),
                    feed,
                    loads.rows_before,
                    engine,
                ),
                Some(_) if accuracy == Accuracy::Exact => {
                    Count::between(loads.keys.distinct.low.min(rows), rows, loads.rows_before)
                }
                _ if feed.as_exchange().is_some_and(|exchange| exchange.may_be_pruned) => {
                    bounded(rows, accuracy.max(Accuracy::UpperBound), || most_rows(feed, engine))
                }
                _ => bounded(rows, accuracy, || most_rows(feed, engine)),
            }
        };
        let rows = operation.feeds.iter().zip(&loads).map(feed_rows).reduce(std::ops::Add::add);
        // An outer join keeps every row of its preserved side.
        let kept = |side: Side| {
            let at = operation
                .feeds
                .iter()
                .position(|feed| node.inputs.get(side.index()).is_some_and(|input| std::ptr::eq(*feed, input)))?;
            node.as_join()
                .filter(|join| join.kind.pads(side.other()))
                .and(loads.get(at))
                .map(|loads| feed_rows((&operation.feeds[at], loads)).low)
        };
        let output = |rows: f64| {
            let count = bounded(rows, of_output.as_ref().map_or(accuracy, |certainty| certainty.accuracy), || {
                most_rows(node, engine)
            });
            Count { low: Side::BOTH.into_iter().filter_map(kept).fold(count.low, f64::max).min(count.value), ..count }
        };
        let all_rows = rows;
        let types: Vec<_> = node.keys(Side::Left).into_iter().map(|key| key.data_type).collect();
        // Counts from a fair sample have their bounds already.
        let is_bounded =
            |feed: &&Node| engine.is_fair_sample(feed) || certainty(feed, engine).accuracy == Accuracy::Exact;
        let key_accuracy = if operation.feeds.iter().all(is_bounded) { Accuracy::Exact } else { accuracy };
        let of_key = |rows: Count| {
            if key_accuracy == Accuracy::Exact {
                rows
            } else {
                bounded(rows.value, key_accuracy, || all_rows.map_or(0.0, |all| all.high))
            }
        };
        let hot_key = |(rank, hot): (usize, &crate::plan::heat::Hot)| HotKey {
            key: mask.key(&hot.values, &types, rank + 1, settings.rules().zone),
            rows: of_key(hot.rows[0] + hot.rows[1]),
            share: hot.read().round() / total.round().max(1.0),
            bytes: hot.bytes,
            sides: node.as_join().map(|_| hot.rows.map(of_key)),
            output_rows: node.as_join().map(|join| {
                let most =
                    (hot.rows[0].high.max(1.0) * hot.rows[1].high.max(1.0)).max(hot.rows[0].high + hot.rows[1].high);
                if join.condition.is_empty()
                    && of_output.as_ref().is_some_and(|certainty| certainty.accuracy == Accuracy::Exact)
                {
                    Count::exact(hot.output)
                } else {
                    Count::between(0.0, hot.output, most)
                }
            }),
        };
        let key_columns = naming::key_columns(&operation, source, mask.is_on());
        let nulls = loads.iter().map(|loads| loads.keys.null_rows).sum::<f64>();
        let shuffle = Shuffle {
            kind: operation.kind,
            line: source.line(node.span),
            title: naming::title(&operation),
            key_columns,
            join_type: node.as_join().map(|join| join.kind),
            measured,
            reason,
            broadcast: operation.broadcast_side().is_some(),
            reuses_shuffle: operation.reuses,
            bucketed: operation
                .feeds
                .iter()
                .filter_map(|feed| feed.as_exchange())
                .any(|exchange| exchange.cause == Cause::Buckets),
            partition_rows: heat.rows.clone(),
            partition_bytes: heat.bytes.clone(),
            accuracy: measured.then_some(accuracy),
            bytes_accuracy: measured.then_some(if guesses_bytes { Accuracy::Estimate } else { accuracy }),
            null_rows: rows
                .map(|rows| if rows.is_exact() { Count::exact(nulls) } else { Count::between(0.0, nulls, rows.high) }),
            rows,
            output_rows: engine.emitted(node).map(|emitted| output(emitted.by_task.iter().sum())),
            hot_keys: heat.keys.iter().enumerate().map(hot_key).collect(),
            key_origin: heat
                .keys
                .first()
                .and_then(|hot| naming::key_origin(node, hot.heavy().larger_side(), hot.heavy().has_null(), source)),
            aqe: region
                .filter(|_| !operation.feeds.is_empty())
                .and_then(|region| region.forecast.as_ref())
                .map(|forecast| Aqe { action: forecast.action(), explanation: forecast.sentence() }),
            tasks: region.filter(|_| measured).and_then(|region| tasks(region, operation.kind, settings)),
            tasks_after: None,
            time_lost: region
                .filter(|_| !operation.reuses && !operation.feeds.is_empty())
                .map_or(0.0, |region| time_lost(region, draft, settings)),
            remedy: "none",
            remedy_summary: None,
            rejected: Vec::new(),
            traits: super::traits::of(&operation, &heat, engine, |values, rank| {
                mask.key(values, &types, rank, settings.rules().zone)
            }),
        };
        Ok(Self { operation, heat, region, shuffle })
    }

    pub fn advised(self, draft: &Draft, advice: &Advice, mask: &Mask) -> Shuffle {
        let (operation, mut shuffle) = (self.operation, self.shuffle);
        mask.hide_positions(&mut shuffle.partition_rows);
        mask.hide_positions(&mut shuffle.partition_bytes);
        let place = (operation.kind, draft.source.position(operation.node.span));
        if let Some(decision) = advice.decisions.get(&place) {
            shuffle.rejected = decision.rejected.clone();
            (shuffle.remedy, shuffle.remedy_summary) =
                decision.remedy.clone().map_or(("none", None), |(name, summary)| (name, Some(summary)));
        }
        shuffle.tasks_after = advice
            .after(place, draft, &operation)
            .and_then(|region| tasks(region, operation.kind, &operation.step.settings));
        shuffle
    }
}

/// Waiting is laid at a region's door only as far as its own slowest task causes it.
fn time_lost(region: &Region, draft: &Draft, settings: &Settings) -> f64 {
    let slowest = region.work.iter().copied().fold(0.0, f64::max) + crate::plan::simulate::task_overhead(settings);
    (slowest.min(region.stage_time) - region.even_time).max(0.0) / draft.simulation.time
}
