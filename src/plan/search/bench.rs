//! Chooses the rows that remedies are tried on: the real ones if that is quick, or else fewer that behave alike.

use super::potential;
use crate::count::sampling::Sample;
use crate::engine::Engine;
use crate::error::Result;
use crate::plan::Options;
use crate::plan::draft::Draft;
use crate::plan::findings::dangers;
use crate::plan::operations::{Operation, summed};
use crate::spark::Settings;

/// Trials read a sample of about this many rows from a table that is several times larger.
const TRIAL_ROWS: f64 = 2e6;
/// Stand-in rows must give the busiest task's load, and all tasks', within these factors.
const LARGEST_FACTOR: f64 = 1.5;
const TOTAL_FACTOR: f64 = 2.0;

/// What the remedies were compared on.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Basis {
    #[default]
    AllRows,
    Sample,
    StandIns,
    /// Saved counts were not enough.
    Nothing,
}

pub struct Bench {
    pub basis: Basis,
    /// An engine for the trials alone, and the script as written, measured on it.
    pub own: Option<(Engine, Draft)>,
}

/// The work of an operation's busiest partition, and of all.
fn load(operation: &Operation<'_>, engine: &Engine) -> Option<[f64; 2]> {
    let (rows, emitted) = (summed(&operation.loads(engine).ok()?, |loads| &loads.rows), engine.emitted(operation.node));
    let output = |at: usize| emitted.as_ref().and_then(|emitted| emitted.by_task.get(at)).copied().unwrap_or(0.0);
    let work = rows.iter().enumerate().map(|(at, rows)| rows + output(at));
    Some(work.fold([1.0; 2], |[largest, total], work| [largest.max(work), total + work]))
}

impl Bench {
    pub fn choose(original: &Draft, engine: &Engine, settings: &Settings, options: &Options) -> Result<Option<Self>> {
        let plans: Vec<_> = original.script.steps.iter().map(|step| &step.plan).collect();
        let measured_on =
            |engine: Engine| Ok((Draft::new(original.source.clone(), Vec::new(), &engine, settings)?, engine));
        if let Some(stand_in) = engine.standing_in(&plans)? {
            let (draft, stand_in) = measured_on(stand_in)?;
            let behaves_alike = |(real, made_up): (&Operation<'_>, &Operation<'_>)| {
                let matters = options.forced.is_some()
                    || potential(original, real, engine) > 0.0
                    || !dangers(original, real, engine).is_empty();
                let is_close = |a: f64, b: f64, factor: f64| a < factor * b && b < factor * a;
                let (Some(real), true) = (load(real, engine), matters) else { return true };
                load(made_up, &stand_in).is_some_and(|made_up| {
                    is_close(real[0], made_up[0], LARGEST_FACTOR) && is_close(real[1], made_up[1], TOTAL_FACTOR)
                })
            };
            if original.operations().iter().zip(&draft.operations()).all(behaves_alike) {
                return Ok(Some(Self { basis: Basis::StandIns, own: Some((stand_in, draft)) }));
            }
            let is_connected = engine.counting_cluster().is_some_and(|cluster| cluster.client.is_some());
            return Ok(is_connected.then_some(Self { basis: Basis::AllRows, own: None }));
        }
        let share = engine.options.sample.map_or(1.0, |sample| sample.fraction);
        let largest = engine.warehouse.opened().iter().map(|table| table.info.rows).fold(0.0, f64::max);
        if largest * share <= 4.0 * TRIAL_ROWS {
            return Ok(Some(Self { basis: Basis::AllRows, own: None }));
        }
        let measured: Result<_> =
            measured_on(engine.sampled(Sample { fraction: TRIAL_ROWS / largest, seed: 0 }, &plans)?);
        measured.map(|(draft, engine)| Some(Self { basis: Basis::Sample, own: Some((engine, draft)) }))
    }
}
