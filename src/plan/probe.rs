//! Gathers the questions that planning a script will ask of Spark, for users to run by themselves.

use std::sync::Arc;

use super::draft::Draft;
use super::findings::fallible_casts;
use crate::cluster::Cluster;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::query::Catalog;
use crate::spark::Settings;
use crate::spark::settings::BROADCAST_THRESHOLD;
use crate::syntax::Source;

/// The probe's SQL, and whether it is the last that is needed, as far as can be told.
///
/// A table's columns come from `cluster`'s earlier counts, or else from `files`, or else from the query's own text.
pub fn probe(source: &Source, files: &Engine, cluster: Cluster, settings: &Settings) -> Result<(String, bool)> {
    let cluster = Arc::new(cluster);
    let mut engine = files.on_cluster(cluster.clone());
    cluster.begin(source)?;
    engine.options.tolerates_missing = true;
    for table in Draft::compile(source, &Vec::new(), &engine, settings)?.missing {
        cluster.assume_table(&table.path, files.table(&table.path)?.map(|info| info.columns.clone()))?;
    }
    let columns = || cluster.tables().iter().map(|table| table.columns.len()).sum::<usize>();
    let is_guessing = cluster.tables().iter().any(|table| table.has_unseen_columns());
    loop {
        let known = columns();
        cluster.forget_questions();
        match ask_all(source, &files.on_cluster(cluster.clone()), settings) {
            _ if columns() > known => {}
            // The text does not say which table a column is in, so only the columns are asked for.
            Err(Error::Sql { .. }) if is_guessing => {
                cluster.forget_questions();
                return Ok((cluster.probe(source)?, false));
            }
            outcome => return outcome.and_then(|()| Ok((cluster.probe(source)?, true))),
        }
    }
}

fn ask_all(source: &Source, engine: &Engine, settings: &Settings) -> Result<()> {
    // Which sides are small enough to broadcast is not known yet, and that decides which shuffles there are.
    for threshold in [None, Some("-1"), Some("8000p")] {
        let overrides = threshold.map(|size| (BROADCAST_THRESHOLD.key, size.into())).into_iter().collect();
        for operation in Draft::new(source.clone(), overrides, engine, settings)?.operations() {
            fallible_casts(operation.node)
                .into_iter()
                .try_for_each(|(input, _, test)| engine.count_passing(input, vec![test]).map(drop))?;
        }
    }
    Ok(())
}
