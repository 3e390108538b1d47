//! Measures a tree by asking the user's Spark.

mod loads;
mod reading;

use std::sync::Arc;

use crate::cluster::questions::{Input, KeyAnswer, KeyQuestion, Part, beneath_exchanges};
use crate::cluster::{Answer, Cluster, JoinFacts, Unanswered, optional};
use crate::count::{Count, HotKey, KeyProfile};
use crate::engine::{Emitted, Engine, FanOut, Layout, Measurement, TableProfile, lock};
use crate::error::{Error, Result};
use crate::query::tree::{Cause, Combine, Join, exprs_of};
use crate::query::{Col, Expr, Node, Operator, digest};
use crate::spark::{DataType, Side, Value, hash};
use loads::{by_partition, hashed};
use reading::Reading;
pub use reading::{Counted, CountedKey};

const LISTED_KEYS: usize = 64;
/// What a question adds to the effort of trials: about forty of them are asked at most.
const QUESTION_EFFORT: u64 = 60_000_000;

impl Engine {
    pub(in crate::engine) fn measure_remotely(&self, cluster: &Cluster, plan: &Node) -> Result<()> {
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
    pub(in crate::engine) fn counted(&self, node: &Node, keys: &[Expr]) -> Option<Arc<Counted>> {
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

    pub(in crate::engine) fn profile_remotely(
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
