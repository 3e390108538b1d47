//! Measures a script, costs each legal remedy against doing nothing, picks, edits, and plans again.

mod describe;
mod draft;
mod findings;
mod forecast;
mod heat;
pub mod join_query;
pub mod keys;
mod operations;
mod other_engines;
mod probe;
pub mod profile;
pub mod report;
mod search;
mod simulate;
mod site;

pub use findings::FINDINGS;
pub use probe::probe;
pub use report::Plan;

use crate::engine::Engine;
use crate::error::Result;
use crate::remedy::Remedy;
use crate::spark::Settings;
use crate::syntax::{Dialect, Source};
use draft::Draft;

#[derive(Clone, Default)]
pub struct Options {
    /// Apply this remedy wherever a key is skewed and it is legal, and no other.
    pub forced: Option<&'static Remedy>,
    /// Advise no change to any setting.
    pub keep_settings: bool,
    /// Measure and judge, but try no remedy.
    pub diagnose_only: bool,
    /// Count the keys that a salted join names, for a baseline.
    pub count_salted_keys: bool,
    pub mask: keys::Mask,
}

/// Plans a script on the engine's tables.
pub fn plan(source: &Source, engine: &Engine, settings: &Settings, options: &Options) -> Result<Plan> {
    if source.dialect != Dialect::Spark {
        return other_engines::plan(source, engine, options);
    }
    let original = Draft::first(source.clone(), Vec::new(), engine, settings)?;
    let advice = search::advise(&original, engine, settings, options)?;
    describe::describe(&original, advice, engine, settings, options)
}
