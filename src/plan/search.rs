//! Chooses remedies by trial: each proposal is written into the text, and that text is planned and simulated.
//!
//! So what is judged is exactly the SQL that is printed, and later shuffles are judged as they will then be.

use std::collections::{HashMap, HashSet};

use super::Options;
use super::draft::{Draft, same_results};
use super::findings::{self, dangers};
use super::heat::{Heat, Hot};
use super::operations::{Kind, Operation, as_broadcast};
use super::report::{Finding, Rejection};
use super::simulate::{Region, task_overhead};
use crate::count::sampling::Sample;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::remedy::{Proposal, REMEDIES, Remedy, Site, Target};
use crate::spark::memory::sort_bytes;
use crate::spark::settings::BROADCAST_THRESHOLD;
use crate::spark::{Settings, Side};
use crate::syntax::edit::{self, Edited};
use crate::units::times;

/// Below this overall gain the query is left as it is: the model is not that precise, and an edit has its price.
const MIN_SPEEDUP: f64 = 1.2;
/// A remedy must save this share of its own stage, and of the whole.
const MIN_STAGE_SAVING: f64 = 0.25;
const MIN_TOTAL_SAVING: f64 = 0.02;
/// A larger change must beat a smaller one by this factor.
const CLOSE: f64 = 1.04;
/// Bytes that trials may handle, beyond what measuring took. Unlike a clock, this gives repeatable advice.
const TRIAL_EFFORT: u64 = 4_000_000_000;
/// Trials read a sample of about this many rows from a table that is several times larger.
const TRIAL_ROWS: f64 = 2e6;
const NOT_TRIED: &str = "it was not tried, to keep planning short";
const MAX_ROUNDS: usize = 64;

/// An operation's kind and its offset in the original text.
pub type Place = (Kind, usize);

#[derive(Default)]
pub struct Decision {
    pub remedy: Option<(&'static str, String)>,
    pub rejected: Vec<Rejection>,
}

#[derive(Default)]
pub struct Advice {
    /// The improved script, if anything improves it.
    pub draft: Option<Draft>,
    pub speedup: f64,
    pub decisions: HashMap<Place, Decision>,
    /// For each operation, the work of the tasks that take its place.
    after: HashMap<Place, Region>,
    /// What the search found too much work to try.
    pub cut_short: bool,
    /// What is still wrong with the improved script.
    pub remaining: Vec<Finding>,
    /// The trials ran on a sample.
    pub sampled: bool,
}

impl Advice {
    /// The busiest tasks that do an operation's work in the improved script.
    pub fn after(&self, place: Place, original: &Draft, operation: &Operation<'_>) -> Option<&Region> {
        // A rewrite that moves a join or window into a subquery leaves it somewhere else in the same SELECT.
        let around = original
            .script
            .outline
            .blocks
            .iter()
            .filter(|block| block.select.span.contains(operation.node.span))
            .max_by_key(|block| block.select.span.start);
        let is_near = |offset: usize| {
            around.is_some_and(|block| {
                (original.source.position(block.select.span)
                    ..=original.source.position(crate::syntax::Span::at(block.select.span.end)))
                    .contains(&offset)
            })
        };
        let taken: Vec<Place> = original
            .operations()
            .iter()
            .map(|other| (other.kind, original.source.position(other.node.span)))
            .filter(|other| *other != place)
            .collect();
        let moved = self
            .after
            .iter()
            .filter(|(other, _)| other.0 == place.0 && is_near(other.1) && !taken.contains(other))
            .map(|(_, region)| region);
        self.after
            .get(&place)
            .or_else(|| moved.max_by(|a, b| a.work.iter().sum::<f64>().total_cmp(&b.work.iter().sum())))
    }
}

struct Trial {
    draft: Draft,
    edited: Edited,
    remedy: &'static Remedy,
    summary: String,
}

struct Search<'a> {
    engine: &'a Engine,
    settings: &'a Settings,
    options: &'a Options,
    /// The edits made so far, oldest first.
    history: Vec<Edited>,
    decisions: HashMap<Place, Decision>,
    /// Operations at which nothing more helps.
    settled: HashSet<Place>,
    effort_limit: u64,
}

pub fn region<'a>(draft: &'a Draft, operation: &Operation<'_>) -> Option<&'a Region> {
    draft.simulation.region(operation.feeds.first().copied().unwrap_or(operation.node)).filter(|_| !operation.absorbed)
}

/// The most time that a remedy for this operation could plausibly save; zero if it is not worth a trial.
fn potential(draft: &Draft, operation: &Operation<'_>, engine: &Engine) -> f64 {
    let (Some(region), settings) = (region(draft, operation).filter(|_| !operation.reuses), &operation.step.settings)
    else {
        return 0.0;
    };
    let fits = |side: Side| {
        operation.node.as_join().is_some_and(|join| join.kind.may_copy(side))
            && as_broadcast(operation.node, side, engine)
                .is_some_and(|side| side.overflow(settings).is_none() && side.rows < 2.0 * region.stage_time)
    };
    let saving = match operation.kind {
        Kind::Join if operation.feeds.is_empty() => 0.0,
        Kind::Join if Side::BOTH.into_iter().any(fits) => region.stage_time,
        Kind::Write => region.stage_time.min(
            region.stage_time - region.even_time + region.files * task_overhead(settings) / settings.slots() as f64,
        ),
        _ if region.stage_time < 1.6 * region.even_time => 0.0,
        _ => region.stage_time - region.even_time,
    };
    if saving > (5.0 * task_overhead(settings)).max(2.0 * MIN_TOTAL_SAVING * draft.simulation.time) {
        saving
    } else {
        0.0
    }
}

pub fn advise(original: &Draft, engine: &Engine, settings: &Settings, options: &Options) -> Result<Advice> {
    let operations = original.operations();
    let in_danger = operations.iter().any(|operation| !dangers(original, operation, engine).is_empty());
    let possible: f64 = operations.iter().map(|operation| potential(original, operation, engine)).sum();
    if options.diagnose_only
        || (options.forced.is_none() && !in_danger && possible < (1.0 - 1.0 / MIN_SPEEDUP) * original.simulation.time)
    {
        return Ok(Advice { speedup: 1.0, ..Advice::default() });
    }
    let largest = engine.warehouse.opened().iter().map(|table| table.info.rows).fold(0.0, f64::max)
        * engine.options.sample.map_or(1.0, |sample| sample.fraction);
    let sample = (largest > 4.0 * TRIAL_ROWS).then(|| Sample {
        fraction: engine.options.sample.map_or(1.0, |sample| sample.fraction) * TRIAL_ROWS / largest,
        seed: 0,
    });
    let sampled = sample.map(|sample| engine.sampled(Some(sample)));
    let engine = sampled.as_ref().unwrap_or(engine);
    let before = Draft::new(original.source.clone(), Vec::new(), engine, settings)?;
    let mut search = Search {
        engine,
        settings,
        options,
        history: Vec::new(),
        decisions: HashMap::new(),
        settled: HashSet::new(),
        effort_limit: if options.forced.is_some() { u64::MAX } else { engine.effort() + TRIAL_EFFORT },
    };
    // A forced remedy is for the shuffle that the join would be, however small its tables are today.
    let unbroadcast = options.forced.is_some_and(|remedy| remedy.target == Target::ShuffledJoin);
    let mut current = Draft::new(
        before.source.clone(),
        unbroadcast.then(|| (BROADCAST_THRESHOLD.key, "-1".into())).into_iter().collect(),
        engine,
        settings,
    )?;
    for _ in 0..MAX_ROUNDS {
        match search.improve(&current)? {
            Some(better) => current = better,
            None => break,
        }
    }
    if unbroadcast {
        current = Draft::new(current.source, current.overrides.split_off(1), engine, settings)?;
    }
    let speedup = before.simulation.time / current.simulation.time;
    let cut_short = engine.effort() > search.effort_limit;
    if std::env::var_os("EFFORT").is_some() {
        eprintln!("effort {} {}", search.effort_limit, engine.effort());
    }
    let mut advice = Advice { speedup: 1.0, cut_short, sampled: sample.is_some(), ..Advice::default() };
    let is_safer = search.danger_count(&current) < search.danger_count(&before);
    if !search.history.is_empty() && (options.forced.is_some() || is_safer || speedup >= MIN_SPEEDUP) {
        for operation in current.operations() {
            let (Some(region), place) = (region(&current, &operation), search.place(&current, &operation)) else {
                continue;
            };
            let known = advice.after.entry(place).or_default();
            // A rewrite can leave several operations in one's place; the one with the most work stands for them.
            if region.work.iter().sum::<f64>() >= known.work.iter().sum::<f64>() {
                known.clone_from(region);
            }
        }
        advice.remaining = findings::of(&current, engine)?;
        (advice.speedup, advice.draft) = (speedup, Some(current));
    } else {
        for decision in search.decisions.values_mut() {
            decision.rejected.extend(decision.remedy.take().map(|(remedy, _)| Rejection {
                remedy,
                reason: format!("the whole job would be only {} times as fast", times(speedup)),
            }));
        }
    }
    Ok(Advice { decisions: search.decisions, ..advice })
}

impl Search<'_> {
    fn place(&self, draft: &Draft, operation: &Operation<'_>) -> Place {
        (
            operation.kind,
            self.history
                .iter()
                .rev()
                .fold(draft.source.position(operation.node.span), |offset, edited| edited.earlier_offset(offset)),
        )
    }

    fn danger_count(&self, draft: &Draft) -> usize {
        draft
            .operations()
            .iter()
            .map(|operation| {
                dangers(draft, operation, self.engine).len() + usize::from(operation.loads(self.engine).is_err())
            })
            .sum()
    }

    /// Applies one remedy, at the most promising operation that has not been decided yet.
    fn improve(&mut self, current: &Draft) -> Result<Option<Draft>> {
        let promise = |operation: &Operation<'_>| match self.options.forced {
            Some(_) => 1.0,
            None if !dangers(current, operation, self.engine).is_empty() => f64::MAX,
            None => potential(current, operation, self.engine),
        };
        let mut open: Vec<(f64, Operation<'_>)> =
            current.operations().into_iter().map(|operation| (promise(&operation), operation)).collect();
        open.retain(|(promise, operation)| *promise > 0.0 && operation.loads(self.engine).is_ok());
        open.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, operation) in open {
            let place = self.place(current, &operation);
            if self.settled.contains(&place) || self.engine.effort() > self.effort_limit {
                continue;
            }
            let (best, rejected) = self.weigh(current, &operation)?;
            let decision = self.decisions.entry(place).or_default();
            if decision.remedy.is_none() {
                decision.rejected = rejected;
            }
            let Some(Trial { draft, edited, remedy, summary }) = best else {
                self.settled.insert(place);
                continue;
            };
            decision.remedy = Some(match decision.remedy.take() {
                Some((_, earlier)) => (remedy.name, format!("{earlier}; then {summary}")),
                None => (remedy.name, summary),
            });
            if self.options.forced.is_some() {
                self.settled.insert(place);
            }
            // A search that is saving much of the job's time has earned more trials.
            let saved = 1.0 - draft.simulation.time / current.simulation.time;
            let is_edit = draft.source.written != current.source.written;
            self.effort_limit =
                self.effort_limit.saturating_add(if is_edit && saved > 0.05 { TRIAL_EFFORT / 4 } else { 0 });
            self.history.push(edited);
            return Ok(Some(draft));
        }
        Ok(None)
    }

    fn applies(&self, remedy: &Remedy, operation: &Operation<'_>, dangers: &[Target]) -> bool {
        let fits_kind = match remedy.target {
            Target::AnyShuffle => !operation.feeds.is_empty() && operation.kind != Kind::Write,
            Target::ShuffledJoin => operation.kind == Kind::Join && !operation.feeds.is_empty(),
            Target::Window => operation.kind == Kind::Window,
            Target::Aggregate => operation.kind == Kind::Aggregate,
            Target::Write => operation.kind == Kind::Write,
            danger => dangers.contains(&danger),
        };
        fits_kind && self.options.forced.is_none_or(|forced| forced.name == remedy.name)
    }

    /// The trial that wins at this operation, if any does, and why the other remedies lose.
    fn weigh(&self, current: &Draft, operation: &Operation<'_>) -> Result<(Option<Trial>, Vec<Rejection>)> {
        let (engine, node, forced) = (self.engine, operation.node, self.options.forced.is_some());
        let dangers = dangers(current, operation, engine);
        let remedies: Vec<&Remedy> =
            REMEDIES.iter().filter(|remedy| self.applies(remedy, operation, &dangers)).collect();
        if remedies.is_empty() {
            return Ok((None, Vec::new()));
        }
        let mut heat = Heat::of(operation, engine)?;
        if forced && operation.kind == Kind::Aggregate {
            heat.keys = Heat::before_aggregation(operation, engine)?;
        }
        let fair = heat.work.iter().sum::<f64>() / operation.step.settings.slots() as f64;
        let heavy: Vec<_> = heat
            .keys
            .iter()
            .filter(|key| {
                forced || key.read() + key.output > fair / 2.0 || key.bytes > 0.05 * heat.bytes.iter().sum::<f64>()
            })
            .map(Hot::heavy)
            .collect();
        let listed = |side: Side| {
            heavy.iter().map(|key| (key.values.clone(), key.rows[side.index()].max(1.0))).collect::<Vec<_>>()
        };
        // A file that cannot be read stops the trial that follows, so a failed sample need not.
        let sample = |side: Side, column: &_| {
            engine
                .sample_within_keys(&node.inputs[side.index()], &node.keys(side), &listed(side), column)
                .unwrap_or_default()
        };
        let site = Site {
            source: &current.source,
            outline: &current.script.outline,
            settings: &operation.step.settings,
            plan: &operation.step.plan,
            node,
            heavy: heavy.clone(),
            sort_bytes: sort_bytes(heat.rows.iter().sum(), heat.bytes.iter().sum()),
            work: heat.work,
            as_broadcast: Side::BOTH.map(|side| node.as_join().and_then(|_| as_broadcast(node, side, engine))),
            obstacle: region(current, operation).and_then(|region| region.forecast.as_ref()?.obstacle()),
            forced,
            sample: &sample,
        };
        let (now, dangers_now) = (current.simulation.time, self.danger_count(current));
        let enough = (MIN_STAGE_SAVING * region(current, operation).map_or(0.0, |region| region.stage_time))
            .max(MIN_TOTAL_SAVING * now)
            .max(5.0 * task_overhead(site.settings));
        let (mut best, mut tried, mut rejected): (Option<(Trial, usize)>, Vec<(&str, f64)>, _) =
            (None, Vec::new(), Vec::new());
        let waiting = region(current, operation).map_or(f64::MAX, |region| region.stage_time - region.even_time);
        for remedy in remedies.into_iter().filter(|remedy| forced || (remedy.is_relevant)(&site)) {
            // These only even out the tasks, at the price of copies or a second scan.
            let is_even = best
                .as_ref()
                .is_some_and(|(best, _)| now - best.draft.simulation.time > 0.97 * waiting && !is_costly(best.remedy));
            if is_even && is_costly(remedy) {
                rejected.push(Rejection {
                    remedy: remedy.name,
                    reason: "a smaller change already evens out the tasks".into(),
                });
                continue;
            }
            let needs_heat = forced
                && matches!(remedy.target, Target::ShuffledJoin | Target::Window | Target::Aggregate)
                && site.heavy.is_empty();
            let proposals = if needs_heat {
                Err("no key has over twice an even task's rows".into())
            } else {
                (remedy.propose)(&site)
            };
            let mut outcome = proposals.as_ref().map(|_| f64::MAX).map_err(Clone::clone);
            for proposal in proposals.unwrap_or_default() {
                let trial = match self.trial(current, remedy, proposal)? {
                    Ok(trial) => trial,
                    Err(reason) => {
                        outcome = outcome.ok().filter(|time| *time < f64::MAX).ok_or(reason);
                        continue;
                    }
                };
                let (time, dangers) = (trial.draft.simulation.time, self.danger_count(&trial.draft));
                outcome = Ok(outcome.unwrap_or(f64::MAX).min(time));
                let removes_danger = dangers < dangers_now
                    && (time < 1.1 * now || matches!(remedy.target, Target::OversizedBroadcast | Target::RandomKey));
                let qualifies = forced || removes_danger || (dangers <= dangers_now && now - time >= enough);
                if qualifies
                    && best.as_ref().is_none_or(|(best, least)| {
                        (dangers < *least && time < 1.5 * best.draft.simulation.time)
                            || (dangers <= *least && time * CLOSE < best.draft.simulation.time)
                    })
                {
                    best = Some((trial, dangers));
                }
            }
            match outcome {
                Ok(time) => tried.push((remedy.name, now / time)),
                Err(reason) => rejected.push(Rejection { remedy: remedy.name, reason }),
            }
        }
        let best = best.map(|(trial, _)| trial);
        let winner = best.as_ref().map(|trial| (trial.remedy.name, now / trial.draft.simulation.time));
        let losers = tried.into_iter().filter(|(name, _)| winner.is_none_or(|(best, _)| best != *name));
        rejected.splice(
            0..0,
            losers.map(|(remedy, speedup)| Rejection {
                remedy,
                reason: why_not(speedup, winner.map(|(_, speedup)| speedup)),
            }),
        );
        Ok((best, rejected))
    }

    /// Writes a proposal into the text and measures the result, or says why that result cannot be used.
    fn trial(&self, current: &Draft, remedy: &'static Remedy, proposal: Proposal) -> Result<Result<Trial, String>> {
        if self.options.keep_settings && !proposal.settings.is_empty() {
            return Ok(Err("it is a change of settings, which --no-settings rules out".into()));
        }
        if self.engine.effort() > self.effort_limit {
            return Ok(Err(NOT_TRIED.into()));
        }
        let Some(edited) = edit::apply(&current.source, &proposal.edits) else {
            return Ok(Err("its edits would overlap, or fall inside a placeholder".into()));
        };
        let mut overrides = current.overrides.clone();
        overrides.retain(|(key, _)| !proposal.settings.iter().any(|(changed, _)| changed == key));
        overrides.extend(proposal.settings);
        let compiled = current
            .source
            .revised(edited.written.clone())
            .and_then(|source| Ok((Draft::compile(&source, &overrides, self.engine, self.settings)?, source)));
        let (script, source) = match compiled {
            Err(Error::Sql { message, .. }) => {
                return Ok(Err(format!(
                    "the edited query would not resolve ({})",
                    message.split(';').next().unwrap_or_default()
                )));
            }
            other => other?,
        };
        if !same_results(&current.script, &script) {
            return Ok(Err("it would rename a result column; give that column an alias".into()));
        }
        let draft = self
            .engine
            .within_effort(self.effort_limit, || Draft::measured(source, overrides, script, self.engine))
            .transpose()?;
        Ok(draft
            .map(|draft| Trial { draft, edited, remedy, summary: proposal.summary })
            .ok_or_else(|| NOT_TRIED.into()))
    }
}

fn is_costly(remedy: &Remedy) -> bool {
    matches!(remedy.name, "salt" | "grid" | "split")
}

fn why_not(speedup: f64, winner: Option<f64>) -> String {
    match winner {
        _ if speedup < 0.95 => format!("it would be slower: {speedup:.2} times the speed"),
        Some(best) if speedup > best / CLOSE => {
            format!("it would be no better ({} times as fast), and a larger change", times(speedup))
        }
        Some(_) if speedup >= 1.05 => format!("it would gain less: {} times as fast", times(speedup)),
        _ if speedup < 1.02 => "it would gain nothing".into(),
        _ => format!("it would gain too little: {speedup:.2} times as fast"),
    }
}
