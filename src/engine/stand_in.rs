//! Made-up rows with the hot keys that Spark counted, on which remedies can be tried without asking it again.
//!
//! A scan's stand-in has the rows that passed the query's filters, so those filters are not applied to it. Its other
//! keys are spread over as many values as the real ones, and its other columns vary as much as the real ones seem to.

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;

use super::pruning::wanted;
use super::remote::Counted;
use super::rows::{Batch, Flow, Sink, Slot};
use super::{Engine, Layout};
use crate::batch::{BATCH_ROWS, Column};
use crate::cluster::questions::{beneath_exchanges, is_scanned};
use crate::cluster::{Cluster, optional};
use crate::error::Result;
use crate::query::{Col, Expr, Node, Op, Operator};
use crate::spark::{DataType, Side, Value, cast};

/// A larger table's rows stand for several each.
const MAX_ROWS: f64 = 1e6;
/// A key with fewer stand-in rows than this gets lighter rows of its own, so that its count stays exact.
const MIN_KEY_ROWS: f64 = 2048.0;
/// Made-up keys start here, clear of the small numbers that hot keys tend to be.
const FIRST_ID: u64 = 1_000_000_007;

type Path = Vec<String>;
/// For some keys, each with its values: a sorted sample of a column.
type Quantiles = Vec<(Vec<Value>, Vec<Value>)>;

#[derive(Default)]
pub struct StandIns {
    scans: Vec<StandIn>,
    /// The conditions of the query as written.
    conditions: HashSet<String>,
    /// For each column that a window is ordered by, by its name.
    orderings: Vec<(String, Quantiles)>,
}

pub struct StandIn {
    table: usize,
    filters: HashSet<String>,
    pub layout: Arc<Layout>,
    pub planned_bytes: f64,
    rows: f64,
    groups: Vec<Group>,
}

/// The columns of one key.
struct Group {
    columns: Vec<Path>,
    types: Vec<DataType>,
    counted: Arc<Counted>,
}

/// Rows that share a weight, and a key in one group. Without one, each group gives them their keys by position.
struct Stretch {
    rows: usize,
    weight: f64,
    key: Option<(usize, usize)>,
}

/// A condition's text, the same in every version of the query.
fn fingerprint(expr: &Expr) -> String {
    let own = match &expr.op {
        Op::Column(column) => column.name.clone(),
        Op::Subquery(_) | Op::Opaque { .. } => String::new(),
        other => format!("{other:?}"),
    };
    format!("{own}({})", expr.args.iter().map(fingerprint).collect::<Vec<_>>().join(","))
}

/// The stored column that a key is, or is made from alone.
fn source_of(key: &Expr, input: &Node) -> Option<Col> {
    let [column] = &key.columns()[..] else { return None };
    match &input.definer(column)?.op {
        Operator::Scan(_) => Some(column.clone()),
        Operator::Extend(computed) => source_of(&computed.iter().find(|(known, _)| known == column)?.1, input),
        _ => None,
    }
}

fn made_up(id: u64, data_type: &DataType) -> Value {
    match data_type {
        DataType::String | DataType::Binary => Value::text((FIRST_ID + id).to_string()),
        DataType::Float | DataType::Double => Value::Float((FIRST_ID + id) as f32 as f64),
        DataType::Decimal(precision, scale) => Value::Decimal(
            (i128::from(FIRST_ID + id) * 10_i128.pow((*scale).min(18).into())) % 10_i128.pow((*precision).into()),
        ),
        DataType::Boolean => Value::Int((id % 2) as i64),
        DataType::Date => Value::Int((id % 1_000_000) as i64),
        _ if data_type.is_nested() || matches!(data_type, DataType::Unknown | DataType::Null) => Value::Null,
        _ => Value::Int(((FIRST_ID + id) % (1 << (data_type.integer_bits().unwrap_or(48) - 1))) as i64),
    }
}

impl StandIns {
    /// `engine` has measured these plans.
    pub fn of(plans: &[&Node], engine: &Engine, cluster: &Cluster) -> Result<Self> {
        let subqueries: Vec<_> = plans.iter().flat_map(|plan| plan.subqueries()).collect();
        let nodes: Vec<&Node> =
            plans.iter().copied().chain(subqueries.iter().map(Arc::as_ref)).flat_map(Node::descendants).collect();
        let mut all = Self::default();
        for node in &nodes {
            let ranks =
                |column: &Col| node.definer(column).is_some_and(|definer| matches!(definer.op, Operator::Window(_)));
            if let Operator::Filter(terms) | Operator::Join(crate::query::tree::Join { condition: terms, .. }) =
                &node.op
            {
                let made_up = terms.iter().filter(|term| !term.is_presence_test() && !term.columns().iter().any(ranks));
                all.conditions.extend(made_up.map(fingerprint));
            }
        }
        for node in nodes {
            match &node.op {
                Operator::Scan(scan) if all.find(node).is_none_or(|known| known.filters != all.filters(node)) => {
                    let (layout, filters, planned_bytes) =
                        (engine.layout(node), all.filters(node), cluster.planned_bytes(node)?);
                    all.scans.push(StandIn {
                        table: scan.table.id,
                        filters,
                        rows: layout.task_rows.iter().sum(),
                        layout,
                        planned_bytes,
                        groups: Vec::new(),
                    });
                }
                Operator::Window(window) if let Some(first) = window.order_by.first() => {
                    let quantiles =
                        optional(cluster.quantiles(&node.inputs[0], &node.keys(Side::Left), &first.column))?;
                    all.orderings.push((first.column.name.clone(), quantiles.unwrap_or_default()));
                }
                _ => {}
            }
            for (input, side) in node.inputs.iter().zip(Side::BOTH) {
                all.add_group(input, &node.keys(side), engine);
            }
        }
        Ok(all)
    }

    fn filters(&self, node: &Node) -> HashSet<String> {
        let Operator::Scan(scan) = &node.op else { return HashSet::new() };
        scan.filters.iter().map(fingerprint).filter(|filter| self.conditions.contains(filter)).collect()
    }

    fn position(&self, node: &Node) -> Option<usize> {
        let (Operator::Scan(scan), filters) = (&node.op, self.filters(node)) else { return None };
        let of_table = (0..self.scans.len()).filter(|at| self.scans[*at].table == scan.table.id);
        of_table.min_by_key(|at| self.scans[*at].filters.symmetric_difference(&filters).count())
    }

    pub fn find(&self, node: &Node) -> Option<&StandIn> {
        self.position(node).map(|at| &self.scans[at])
    }

    /// Gives a scan's columns the keys that were counted above it, unless an earlier operation has done so.
    fn add_group(&mut self, input: &Node, keys: &[Expr], engine: &Engine) -> Option<()> {
        let (counted, columns) =
            (engine.counted(input, keys)?, keys.iter().map(|key| source_of(key, input)).collect::<Option<Vec<_>>>()?);
        let scan = input
            .definer(columns.first()?)
            .filter(|scan| columns.iter().all(|column| scan.op.defined().contains(column)))?;
        let (at, paths) = (self.position(scan)?, columns.iter().map(|column| wanted(column).path).collect::<Vec<_>>());
        let stand_in = &mut self.scans[at];
        if stand_in.groups.is_empty() && is_scanned(beneath_exchanges(input)) {
            stand_in.rows = stand_in.rows.min(counted.rows);
        }
        let is_new = !stand_in.groups.iter().flat_map(|group| &group.columns).any(|known| paths.contains(known));
        is_new.then(|| {
            stand_in.groups.push(Group {
                columns: paths,
                types: keys.iter().map(|key| key.data_type.clone()).collect(),
                counted,
            })
        })
    }

    pub fn skips(&self, term: &Expr) -> bool {
        self.conditions.contains(&fingerprint(term))
    }

    /// The real sample of a column that orders a window. Made-up values must never reach a rewrite.
    pub fn sample(&self, column: &Col, keys: &[(Vec<Value>, f64)]) -> Option<Vec<Vec<Value>>> {
        let (_, quantiles) = self.orderings.iter().find(|(name, _)| *name == column.name)?;
        let of_key = |(key, _): &(Vec<Value>, f64)| {
            quantiles.iter().find(|(known, _)| known == key).map(|(_, values)| values.clone())
        };
        Some(keys.iter().map(|key| of_key(key).unwrap_or_default()).collect())
    }

    pub fn scan(&self, node: &Node, slots: &[Slot], cluster: &Cluster, sink: Sink<'_>) -> Flow {
        let Some(stand_in) = self.find(node) else { return Ok(()) };
        let (stretches, mut first, mut parts) = (stand_in.stretches(), 0, Vec::new());
        for stretch in &stretches {
            parts.extend(
                (0..stretch.rows)
                    .step_by(BATCH_ROWS)
                    .map(|start| (stretch, first + start..first + stretch.rows.min(start + BATCH_ROWS))),
            );
            first += stretch.rows;
        }
        parts.into_par_iter().try_for_each(|(stretch, rows)| {
            let keys: Vec<Vec<Option<usize>>> = (0..stand_in.groups.len())
                .map(|group| rows.clone().map(|row| stand_in.key_of(group, row, stretch)).collect())
                .collect();
            let made = Made { all: self, stand_in, cluster, rows: rows.clone(), keys };
            let weights = (stretch.weight != 1.0).then(|| vec![stretch.weight; rows.len()].into());
            sink(Batch {
                rows: rows.len(),
                columns: slots.iter().map(|slot| (slot.clone(), made.column(slot))).collect(),
                weights,
            })
        })
    }
}

/// A number that looks random, and differs for each `use_`.
fn scrambled(row: usize, use_: usize) -> u64 {
    xxhash_rust::xxh64::xxh64(&row.to_le_bytes(), use_ as u64)
}

impl StandIn {
    fn weight(&self) -> f64 {
        (self.rows / MAX_ROWS).max(1.0)
    }

    /// A key's rows here. It may have been counted after a join or a filter.
    fn rows_of(&self, group: usize, key: usize) -> f64 {
        let counted = &self.groups[group].counted;
        let rows = counted.keys[key].rows;
        (rows * self.rows / counted.rows.max(1.0)).max(rows.min(1.0))
    }

    fn has_own_rows(&self, group: usize, key: usize) -> bool {
        self.rows_of(group, key) < MIN_KEY_ROWS * self.weight() && self.rows_of(group, key) < 0.01 * self.rows
            || self.groups.len() == 1
    }

    fn stretches(&self) -> Vec<Stretch> {
        let keys = (0..self.groups.len())
            .flat_map(|group| (0..self.groups[group].counted.keys.len()).map(move |key| (group, key)));
        let own = keys.filter(|(group, key)| self.has_own_rows(*group, *key)).map(|(group, key)| {
            let real = self.rows_of(group, key);
            let rows = (real / self.weight()).max(real.min(MIN_KEY_ROWS)).round();
            Stretch { rows: rows as usize, weight: real / rows.max(1.0), key: Some((group, key)) }
        });
        let own: Vec<Stretch> = own.collect();
        let rest = self.rows - own.iter().map(|stretch| stretch.rows as f64 * stretch.weight).sum::<f64>();
        [Stretch { rows: (rest / self.weight()).round() as usize, weight: self.weight(), key: None }]
            .into_iter()
            .chain(own)
            .collect()
    }

    /// Which of a group's counted keys a row has, if any.
    fn key_of(&self, group: usize, row: usize, stretch: &Stretch) -> Option<usize> {
        if let Some((_, key)) = stretch.key.filter(|(own, _)| *own == group) {
            return Some(key);
        }
        let mut left = scrambled(row, group) as f64 / u64::MAX as f64 * self.rows;
        (0..self.groups[group].counted.keys.len()).filter(|key| !self.has_own_rows(group, *key)).find(|key| {
            left -= self.rows_of(group, *key);
            left < 0.0
        })
    }
}

/// One batch in the making.
struct Made<'a> {
    all: &'a StandIns,
    stand_in: &'a StandIn,
    cluster: &'a Cluster,
    rows: std::ops::Range<usize>,
    /// For each group and row.
    keys: Vec<Vec<Option<usize>>>,
}

impl Made<'_> {
    /// The counted keys of the row at a position in the batch.
    fn hot(&self, at: usize) -> impl Iterator<Item = &super::remote::CountedKey> {
        self.stand_in
            .groups
            .iter()
            .zip(&self.keys)
            .filter_map(move |(group, keys)| Some(&group.counted.keys[keys[at]?]))
    }

    fn column(&self, slot: &Slot) -> Column {
        let rows = self.rows.clone().enumerate();
        let facts =
            |column: &Col| self.cluster.column_facts(self.stand_in.table, &wanted(column).path, &column.data_type);
        match slot {
            Slot::Task => {
                let tasks = self.stand_in.layout.task_rows.len() as f64;
                let holders =
                    |at: usize| (self.hot(at).map(|key| key.spread).fold(1.0, f64::min) * tasks).ceil().max(1.0) as u64;
                Column::integers(
                    rows.map(|(at, row)| (scrambled(row, usize::MAX) % holders(at)) as i64).collect(),
                    None,
                )
            }
            Slot::Size(column) => {
                let mean = facts(column).variable_bytes;
                Column::floats(rows.map(|(at, _)| mean * self.hot(at).next().map_or(1.0, |key| key.relative_width)))
            }
            Slot::Value(column) => self.key_column(column).unwrap_or_else(|| {
                let (distinct, seed) =
                    (facts(column).distinct, xxhash_rust::xxh64::xxh64(column.name.as_bytes(), 0) as usize);
                let quantiles = self
                    .all
                    .orderings
                    .iter()
                    .filter(|(name, _)| *name == column.name)
                    .flat_map(|(_, quantiles)| quantiles);
                let value = |(at, row): (usize, usize)| match quantiles
                    .clone()
                    .find(|(key, _)| key.is_empty() || self.hot(at).any(|hot| hot.values == *key))
                {
                    Some((_, values)) => values[scrambled(row, seed) as usize % values.len()].clone(),
                    None => made_up(
                        distinct.map_or(row as u64, |distinct| scrambled(row, seed) % distinct.max(1.0) as u64),
                        &column.data_type,
                    ),
                };
                Column::from_values(rows.map(value), &column.data_type)
            }),
        }
    }

    fn key_column(&self, column: &Col) -> Option<Column> {
        let path = wanted(column).path;
        let mut groups = self.stand_in.groups.iter().zip(&self.keys);
        let (group, keys, part) = groups
            .find_map(|(group, keys)| Some((group, keys, group.columns.iter().position(|known| *known == path)?)))?;
        let rules = self.cluster.settings().rules();
        let stored =
            |value: &Value| cast::cast(value, &group.types[part], &column.data_type, rules).unwrap_or_default();
        let is_convertible = cast::is_supported(&group.types[part], &column.data_type);
        let hot: Vec<Value> = group
            .counted
            .keys
            .iter()
            .map(|key| if is_convertible { stored(&key.values[part]) } else { Value::Null })
            .collect();
        // A step that is prime visits every value once before any twice, and each table has a step of its own.
        let step = [2_147_483_647_u128, 4_294_967_291, 2_971_215_073, 3_367_900_313][self.stand_in.table % 4];
        let others = (group.counted.distinct - group.counted.keys.iter().filter(|key| key.rows > 0.0).count() as f64)
            .max(1.0) as u128;
        let value = |(row, key): (usize, &Option<usize>)| {
            key.map_or_else(|| made_up((row as u128 * step % others) as u64, &column.data_type), |key| hot[key].clone())
        };
        Some(Column::from_values(self.rows.clone().zip(keys).map(value), &column.data_type))
    }
}
