//! Thins out a large table that trials join to the sampled one, so that a trial's time depends on neither's size.
//!
//! Every row whose key is in the sample is kept, so the join finds the same partners. Of the others, which match
//! nothing there, one in so many stands for the rest, so the loads stay as they were.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::pruning::wanted;
use super::rows::{Flow, Halt, Slot};
use super::run::Run;
use super::{Engine, lock};
use crate::batch::{ABSENT, Column, Keys, Lookup, Rows};
use crate::error::Result;
use crate::query::{Node, Operator};
use crate::spark::Side;
use crate::table::{Piece, Table, Wanted};

/// A table with fewer rows is left whole, and a larger one keeps about this many of those with no partner.
const KEPT_ROWS: f64 = 1e6;

/// The rows of a piece that are kept, and their weights.
type Chosen = Arc<(Rows, Vec<f64>)>;

pub struct Thinning {
    key: Wanted,
    sampled_keys: Lookup,
    one_in: usize,
    chosen: Mutex<HashMap<Piece, Chosen>>,
    columns: Mutex<HashMap<(Piece, Wanted), Column>>,
}

impl Engine {
    /// Finds the tables that can be thinned: large, read once, and joined on one stored column to a sampled one.
    pub(super) fn thinnings(&self, plans: &[&Node]) -> Result<HashMap<usize, Thinning>> {
        let nodes: Vec<&Node> = plans.iter().flat_map(|plan| plan.descendants()).collect();
        let table_of = |node: &Node| if let Operator::Scan(scan) = &node.op { Some(scan.table.clone()) } else { None };
        let mut thinnings = HashMap::new();
        for (node, side) in
            nodes.iter().filter(|node| node.as_join().is_some()).flat_map(|node| Side::BOTH.map(|side| (node, side)))
        {
            let stored = |side: Side| {
                let [key] = &node.keys(side)[..] else { return None };
                let column = key.as_column().filter(|column| column.is_stored() && !column.is_folder())?;
                Some((node.inputs[side.index()].definer(column)?, column.clone()))
            };
            let (Some((scan, key)), Some((sampled, sampled_key))) = (stored(side), stored(side.other())) else {
                continue;
            };
            let is_large = |table: &Arc<_>| {
                self.layout(scan).task_rows.iter().sum::<f64>() > 2.0 * KEPT_ROWS && self.scale_of(table) == 1.0
            };
            let Some(table) = table_of(scan).filter(is_large) else { continue };
            let uses = nodes.iter().filter_map(|node| table_of(node)).filter(|other| other.id == table.id).count();
            // What is only looked up is read whole, so its sample says nothing.
            let is_looked_up = side == Side::Left && node.as_join().is_some_and(|join| join.kind.only_filters());
            if uses > 1 || is_looked_up || self.design(sampled).is_none() {
                continue;
            }
            let (slot, parts) = ([Slot::Value(sampled_key)], Mutex::new(Vec::new()));
            let gathered = Run::new(self, None).stream(sampled, &slot, &|batch| {
                lock(&parts).push(batch.keys(&slot).packed);
                Ok(())
            });
            if let Err(Halt::Failed(error)) = gathered {
                return Err(error);
            }
            if !lock(&parts).is_empty() {
                let (sampled_keys, _) = Lookup::new(Column::concat(lock(&parts).iter()));
                let (one_in, (chosen, columns)) =
                    ((self.layout(scan).task_rows.iter().sum::<f64>() / KEPT_ROWS) as usize, Default::default());
                thinnings.insert(table.id, Thinning { key: wanted(&key), sampled_keys, one_in, chosen, columns });
            }
        }
        Ok(thinnings)
    }
}

impl Thinning {
    fn choose(&self, table: &Table, piece: &Piece) -> Flow<Chosen> {
        if let Some(chosen) = lock(&self.chosen).get(piece) {
            return Ok(chosen.clone());
        }
        let keys = table.files[piece.file].read_whole(piece, &self.key)?;
        let found = self.sampled_keys.find_all(
            &Keys::new(std::slice::from_ref(&keys), std::slice::from_ref(&self.key.data_type), keys.rows()).packed,
        );
        let weight = |(row, found): (u32, u32)| match found == ABSENT || keys.is_null(row as usize) {
            true => (row as usize).is_multiple_of(self.one_in).then_some((row, self.one_in as f64)),
            false => Some((row, 1.0)),
        };
        let (rows, weights) = (0..).zip(found).filter_map(weight).unzip();
        Ok(lock(&self.chosen).entry(piece.clone()).or_insert(Arc::new((Rows::new(rows), weights))).clone())
    }

    /// A piece's kept rows, and their weights.
    pub fn read(&self, table: &Table, piece: &Piece, wanted: &[Wanted]) -> Flow<(Vec<Column>, Vec<f64>)> {
        let chosen = self.choose(table, piece)?;
        let column = |wanted: &Wanted| {
            let known = lock(&self.columns).get(&(piece.clone(), wanted.clone())).cloned();
            let column = known.map_or_else(
                || table.files[piece.file].read_whole(piece, wanted).map(|whole| whole.take(&chosen.0)),
                Ok,
            )?;
            Ok(lock(&self.columns).entry((piece.clone(), wanted.clone())).or_insert(column).clone())
        };
        Ok((wanted.iter().map(column).collect::<Flow<_>>()?, chosen.1.clone()))
    }
}
