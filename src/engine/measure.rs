//! Measures every exchange, join and generator of a tree, in as few passes as possible.
//!
//! The topmost is run first, and all beneath it record their rows on the way. Only where that fails, or
//! carries so many columns that a join passes its budget, do the lower ones get runs of their own.

use std::sync::Arc;

use super::rows::{Flow, Halt, PerThread, Sink, Slot, merged};
use super::run::{Run, result_key};
use super::{Engine, FanOut, Loads, lock};
use crate::error::Result;
use crate::query::tree::Strategy;
use crate::query::{Expr, Gap, Node, Operator};
use crate::spark::Side;

#[derive(Debug, Clone)]
pub enum Measurement {
    Loads(Arc<Loads>),
    Emitted(Arc<Emitted>),
    Unknown(Gap),
}

/// The rows that a join or generator puts out.
#[derive(Debug, Clone, Default)]
pub struct Emitted {
    pub by_task: Vec<f64>,
    /// The keys that put out the most, among those with several rows on both sides.
    pub fan_outs: Vec<FanOut>,
    pub thinned: bool,
}

/// What keeps a node from being measured, as far as its own text and that beneath it show.
fn gap_of(node: &Node) -> Option<Gap> {
    node.as_exchange()
        .and_then(|exchange| exchange.keys.iter().find_map(Expr::gap))
        .or_else(|| node.find(&mut Node::gap))
}

impl Engine {
    pub fn measure(&self, plan: &Node) -> Result<()> {
        if let Some(cluster) = self.counting_cluster() {
            return self.measure_remotely(cluster, plan);
        }
        self.check_real_sizes()?;
        let is_measurable = |node: &&Node| {
            matches!(
                node.op,
                Operator::Exchange(_) | Operator::Write { .. } | Operator::Join(_) | Operator::Generate(_)
            )
        };
        let subqueries = plan.subqueries();
        for node in [plan]
            .into_iter()
            .chain(subqueries.iter().map(Arc::as_ref))
            .flat_map(|tree| tree.descendants().into_iter().rev())
            .filter(is_measurable)
        {
            if self.measurement(node).is_none()
                && let Err(gap) = self.run_for(node)?
            {
                lock(&self.measurements).insert(node.signature, Measurement::Unknown(gap));
            }
        }
        Ok(())
    }

    /// Streams a node, starting again with a join thinned out whenever one passes its budget.
    fn run_for(&self, node: &Node) -> Result<Result<(), Gap>> {
        let run = Run::new(self, Some(node.signature));
        loop {
            match run.stream(node, &[], &|_| Ok(())) {
                Ok(()) | Err(Halt::Enough) => return Ok(Ok(())),
                Err(Halt::Failed(error)) => return Err(error),
                Err(Halt::Unknown(gap)) => return Ok(Err(gap)),
                Err(Halt::OverBudget(join)) => lock(&run.thinned).push(join),
            }
        }
    }

    pub fn measurement(&self, node: &Node) -> Option<Measurement> {
        gap_of(node).map(Measurement::Unknown).or_else(|| lock(&self.measurements).get(&node.signature).cloned())
    }

    pub fn loads(&self, node: &Node) -> Option<Arc<Loads>> {
        if let Measurement::Loads(loads) = self.measurement(node)? { Some(loads) } else { None }
    }

    pub fn emitted(&self, node: &Node) -> Option<Arc<Emitted>> {
        if let Measurement::Emitted(emitted) = self.measurement(node)? { Some(emitted) } else { None }
    }

    /// The rows that come out of a node, if they were counted on the way to something else.
    pub fn rows_of(&self, node: &Node) -> Option<f64> {
        match self.measurement(node) {
            Some(Measurement::Loads(loads)) => Some(loads.rows_before),
            Some(Measurement::Emitted(emitted)) => Some(emitted.by_task.iter().sum()),
            Some(Measurement::Unknown(_)) => None,
            None => lock(&self.streamed_rows).get(&node.signature).copied(),
        }
    }

    /// How many tasks run a node, before AQE merges or splits any.
    pub fn tasks(&self, node: &Node) -> usize {
        match &node.op {
            Operator::Scan(_) => self.layout(node).task_rows.len(),
            Operator::Written { plan, .. } => self.tasks(plan),
            Operator::Range { tasks, .. } => *tasks,
            Operator::Exchange(exchange) => exchange.partitions,
            Operator::Coalesce(most) => self.tasks(&node.inputs[0]).min(*most),
            Operator::Union { .. } => node.inputs.iter().map(|input| self.tasks(input)).sum(),
            Operator::Join(join) if let Strategy::Broadcast(side) = join.strategy => {
                self.tasks(&node.inputs[side.other().index()])
            }
            _ => node.inputs.first().map_or(1, |input| self.tasks(input)),
        }
    }

    /// The largest factor by which a table beneath this node was scaled.
    pub fn largest_scale(&self, node: &Node) -> f64 {
        match &node.op {
            _ if self.options.scales.is_empty() => 1.0,
            Operator::Scan(scan) => self.scale_of(&scan.table),
            Operator::Written { plan, .. } => self.largest_scale(plan),
            _ => node.inputs.iter().map(|input| self.largest_scale(input)).fold(1.0, f64::max),
        }
    }

    /// Whether a node's rows are a fair sample of the real ones. After grouping, or a join of two samples, they are not.
    pub fn is_fair_sample(&self, node: &Node) -> bool {
        let distorts = |below: &Node| match &below.op {
            Operator::Aggregate { .. } | Operator::Window(_) | Operator::Limit { .. } | Operator::Written { .. } => {
                self.is_partial(below)
            }
            Operator::Join(join) => {
                let decides_for_other = |side: Side| {
                    !join.kind.may_copy(side.other()) || self.is_partial(&below.inputs[side.other().index()])
                };
                let multiplies = lock(&self.extract_joins).contains_key(&below.signature);
                multiplies
                    || Side::BOTH
                        .into_iter()
                        .any(|side| self.is_partial(&below.inputs[side.index()]) && decides_for_other(side))
            }
            _ => false,
        };
        self.is_partial(node) && !node.descendants().into_iter().any(distorts)
    }

    /// Whether a join seeks its partners in an extract, which lacks most of them.
    pub fn looks_up_in_extract(&self, join: &Node) -> bool {
        lock(&self.extract_joins).get(&join.signature) == Some(&true)
    }

    /// Whether the rows beneath a node are a sample or an extract.
    pub fn is_partial(&self, node: &Node) -> bool {
        let is_sampled = |below: &Node| match &below.op {
            Operator::Written { plan, .. } => self.is_partial(plan),
            _ => self.design(below).is_some(),
        };
        self.largest_scale(node) > 1.0
            || (self.options.sample.is_some() && node.descendants().into_iter().any(is_sampled))
    }
}

impl Run<'_> {
    pub fn should_measure(&self, node: &Node) -> bool {
        self.target.is_some() && !lock(&self.engine.measurements).contains_key(&node.signature)
    }

    /// An estimate is kept only for the target: any other node may be exact in a run that carries less.
    pub fn save(&self, node: &Node, measurement: Measurement) {
        if self.target == Some(node.signature) || !self.is_thinned(node) {
            lock(&self.engine.measurements).insert(node.signature, measurement);
        }
    }

    /// Whether this join passed its budget, in this run or with the same columns in an earlier one.
    pub fn must_thin(&self, node: &Node, need: &[Slot]) -> bool {
        let (key, mut known, mut thinned) =
            (result_key(node, need), lock(&self.engine.over_budget), lock(&self.thinned));
        let must = !self.exact && (thinned.contains(&node.signature) || known.contains(&key));
        if must {
            known.push(key);
            thinned.push(node.signature);
        }
        must
    }

    pub fn counting_output(
        &self,
        node: &Node,
        need: &[Slot],
        sink: Sink<'_>,
        produce: impl FnOnce(&[Slot], Sink<'_>) -> Flow,
    ) -> Flow {
        if !self.should_measure(node) {
            return produce(need, sink);
        }
        let (count, partials) = (self.engine.tasks(node).max(1), PerThread::<Vec<f64>>::default());
        produce(&merged(&[need, &[Slot::Task]]), &|batch| {
            let tasks = batch.get(&Slot::Task);
            partials.with(
                || vec![0.0; count],
                |rows| {
                    let (rows, tasks) =
                        (&mut rows[..], tasks.words().iter().map(|task| (*task as usize).min(count - 1)));
                    match &batch.weights {
                        Some(weights) => tasks.zip(weights.iter()).for_each(|(task, weight)| rows[task] += weight),
                        None => tasks.for_each(|task| rows[task] += 1.0),
                    }
                },
            );
            sink(batch)
        })?;
        let partials = partials.drain();
        let by_task = (0..count).map(|task| partials.iter().map(|rows| rows[task]).sum()).collect();
        let fan_outs = lock(&self.fan_outs).remove(&node.signature).unwrap_or_default();
        self.save(node, Measurement::Emitted(Emitted { by_task, fan_outs, thinned: self.is_thinned(node) }.into()));
        Ok(())
    }
}
