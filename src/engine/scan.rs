//! Reads a table: which files and rows, which Spark task each belongs to, and by which route.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use rayon::prelude::*;

use super::pruning::{matching_files, may_match, path_of};
use super::rows::{Batch, Flow, Sink, Slot};
use super::run::Run;
use super::{Engine, lock};
use crate::batch::{BATCH_ROWS, Column};
use crate::count::sampling::Design;
use crate::query::column::unique;
use crate::query::{Col, Node, Operator};
use crate::spark::Value;
use crate::table::{Piece, Table, Wanted};

/// Columns of tables up to this size stay decoded in memory, since plans read them again and again.
const KEPT_TABLE_ROWS: f64 = 4e6;
/// A row group is divided among threads only if each part has this many rows.
const MIN_PIECE_ROWS: usize = 1 << 18;

pub type Decoded = Mutex<HashMap<(usize, Piece, Wanted), Column>>;

/// What Spark will read for a scan.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    /// The row groups that may hold a match, each with its task.
    pub groups: Vec<(Piece, usize)>,
    pub task_rows: Vec<f64>,
    pub files: usize,
    /// The size of those files, and their factor, if they are an extract.
    pub bytes: f64,
    pub scale: f64,
    /// How many tasks the real table takes.
    pub real_tasks: usize,
}

/// A consistent part of some tables, for comparing queries whose whole result is too large.
#[derive(Debug, Default)]
pub struct Subset {
    /// The keys whose hash lies below this share are kept, with all their rows.
    pub share: f64,
    /// For each table: its key column, and its exploding keys with the share of their rows to keep.
    pub tables: HashMap<usize, (Wanted, Vec<(Value, f64)>)>,
}

impl Engine {
    pub fn layout(&self, node: &Node) -> Layout {
        let Operator::Scan(scan) = &node.op else { return Layout::default() };
        let (table, scale) = (self.files_of(scan.table.id), self.scale_of(&scan.table));
        let files = matching_files(&table, &scan.filters);
        let sizes: Vec<u64> = files.iter().map(|file| table.files[*file].bytes).collect();
        let splits = scan.packing.split(&sizes);
        let bytes = sizes.iter().sum::<u64>() as f64 * scale;
        let real_tasks = if scale > 1.0 { splits.tasks.max(scan.packing.tasks_for(bytes)) } else { splits.tasks };
        let mut layout = Layout {
            task_rows: vec![0.0; splits.tasks],
            files: files.len(),
            bytes,
            scale,
            real_tasks,
            groups: Vec::new(),
        };
        for (position, &number) in files.iter().enumerate() {
            let file = &table.files[number];
            for (group, rows) in file.group_rows().enumerate().filter(|(group, rows)| {
                *rows > 0 && scan.filters.iter().all(|term| may_match(term, file, *group, *rows))
            }) {
                let task = splits.task(position, file.group_midpoint(group));
                layout.task_rows[task] += rows as f64 * scale;
                layout.groups.push((Piece { file: number, group, rows: std::iter::once(0..rows).collect() }, task));
            }
        }
        layout
    }

    /// How a scan is sampled, if it is. Two samples do not join, so only the largest table is.
    pub fn design(&self, node: &Node) -> Option<Design> {
        let (sample, Operator::Scan(scan)) = (self.options.sample?, &node.op) else { return None };
        let largest = self.warehouse.opened().into_iter().min_by(|a, b| b.info.rows.total_cmp(&a.info.rows))?;
        let rows = self.layout(node).groups.iter().map(|(piece, _)| piece.row_count() as u64).sum();
        sample.over(rows).filter(|_| largest.info.id == scan.table.id)
    }
}

fn sampled(groups: Vec<(Piece, usize)>, design: &Design) -> Vec<(Piece, usize)> {
    let (ranges, mut first) = (design.ranges(), 0);
    let narrow = |(piece, task): (Piece, usize)| {
        let (start, end) = (first, first + piece.row_count() as u64);
        first = end;
        let overlapping =
            ranges[ranges.partition_point(|range| range.end <= start)..].iter().take_while(|range| range.start < end);
        (
            Piece {
                rows: overlapping
                    .map(|range| (range.start.max(start) - start) as usize..(range.end.min(end) - start) as usize)
                    .collect(),
                ..piece
            },
            task,
        )
    };
    groups.into_iter().map(narrow).filter(|(piece, _)| !piece.rows.is_empty()).collect()
}

/// With fewer row groups than threads, large ones are divided.
fn divided(groups: Vec<(Piece, usize)>) -> Vec<(Piece, usize)> {
    let parts = (2 * rayon::current_num_threads()).div_ceil(groups.len().max(1));
    let divide = |(piece, task): (Piece, usize)| {
        let (rows, step) = (piece.row_count(), piece.row_count().div_ceil(parts).max(MIN_PIECE_ROWS));
        (0..rows)
            .step_by(step)
            .map(move |start| (Piece { rows: std::iter::once(start..rows.min(start + step)).collect(), ..piece }, task))
    };
    groups.into_iter().flat_map(divide).collect()
}

fn wanted(column: &Col) -> Wanted {
    Wanted { path: path_of(column).to_vec(), data_type: column.data_type.clone() }
}

impl Run<'_> {
    pub fn scan(&self, node: &Node, need: &[Slot], sink: Sink<'_>) -> Flow {
        let Operator::Scan(scan) = &node.op else { return Ok(()) };
        let (engine, table) = (self.engine, self.engine.files_of(scan.table.id));
        let (layout, design) =
            (engine.layout(node), engine.design(node).filter(|_| !self.whole.load(Ordering::Relaxed)));
        let pieces =
            design.map_or_else(|| divided(layout.groups.clone()), |design| sampled(layout.groups.clone(), &design));
        let factor = layout.scale * design.map_or(1.0, |design| design.weight());
        let columns = unique(need.iter().filter_map(Slot::column).filter(|column| column.gap.is_none()).cloned());
        let (folders, stored): (Vec<Col>, Vec<Col>) = columns.into_iter().partition(Col::is_folder);
        let requests: Vec<Wanted> = stored.iter().map(wanted).collect();
        engine
            .progress
            .planned
            .fetch_add(pieces.iter().map(|(piece, _)| piece.row_count() as u64).sum(), Ordering::Relaxed);
        pieces.par_iter().with_max_len(1).try_for_each(|(piece, task)| {
            self.read(&table, piece, &requests, &mut |columns, weights: Option<Vec<f64>>| {
                let rows = columns.first().map_or_else(|| weights.as_ref().map_or(0, Vec::len), Column::rows);
                let weights = if factor == 1.0 {
                    weights.map(Into::into)
                } else {
                    Some((0..rows).map(|row| factor * weights.as_ref().map_or(1.0, |counts| counts[row])).collect())
                };
                let mut batch =
                    Batch { rows, columns: stored.iter().cloned().map(Slot::Value).zip(columns).collect(), weights };
                for column in &folders {
                    batch.set(
                        Slot::Value(column.clone()),
                        Column::constant(
                            table.folder_value(piece.file, &column.name).unwrap_or(&Value::Null),
                            &column.data_type,
                            rows,
                        ),
                    );
                }
                batch.columns.extend(
                    need.contains(&Slot::Task).then(|| (Slot::Task, Column::integers(vec![*task as i64; rows], None))),
                );
                sink(batch.project(need))
            })?;
            engine.progress.done.fetch_add(piece.row_count() as u64, Ordering::Relaxed);
            Ok(())
        })
    }

    fn read(
        &self,
        table: &Table,
        piece: &Piece,
        wanted: &[Wanted],
        sink: &mut dyn FnMut(Vec<Column>, Option<Vec<f64>>) -> Flow,
    ) -> Flow {
        let file = &table.files[piece.file];
        if let Some((share, (key, exploding))) =
            self.subset.and_then(|subset| Some((subset.share, subset.tables.get(&table.info.id)?)))
        {
            let fraction = |hash: i64| hash as u64 as f64 / u64::MAX as f64;
            let mut position = (piece.file << 44 | piece.group << 32) + piece.rows[0].start;
            return file.read(piece, &[wanted, std::slice::from_ref(key)].concat(), |mut columns| {
                let keys = columns.remove(wanted.len());
                let is_kept = |row: &u32| {
                    let value = keys.value(*row as usize, &key.data_type);
                    let text = Value::text(crate::spark::cast::to_text(
                        &value,
                        &key.data_type,
                        crate::spark::datetime::Zone::UTC,
                    ));
                    let (drawn, limit) =
                        exploding.iter().find(|(known, _)| *known == text).map_or((text, share), |(_, share)| {
                            (Value::text((position + *row as usize).to_string()), *share)
                        });
                    fraction(crate::spark::hash::xxhash64_row(&[drawn], &[crate::spark::DataType::String])) < limit
                };
                let rows = crate::batch::Rows::new((0..keys.rows() as u32).filter(is_kept).collect());
                position += keys.rows();
                sink(columns.iter().map(|column| column.take(&rows)).collect(), Some(vec![1.0; rows.numbers().len()]))
            });
        }
        match wanted {
            [] => sink(Vec::new(), Some(vec![piece.row_count() as f64])),
            _ if self.target.is_some()
                && table.info.rows <= KEPT_TABLE_ROWS
                && piece.row_count() <= 4 * MIN_PIECE_ROWS =>
            {
                let (columns, rows) = (
                    wanted.iter().map(|column| self.kept(table, piece, column)).collect::<Flow<Vec<_>>>()?,
                    piece.row_count(),
                );
                (0..rows).step_by(BATCH_ROWS).try_for_each(|start| {
                    sink(columns.iter().map(|column| column.slice(start, BATCH_ROWS.min(rows - start))).collect(), None)
                })
            }
            [only] if file.can_count(piece.group, only) => {
                file.read_counted(piece, only, |values, counts| sink(vec![values], counts))
            }
            _ => file.read(piece, wanted, |columns| sink(columns, None)),
        }
    }

    fn kept(&self, table: &Table, piece: &Piece, wanted: &Wanted) -> Flow<Column> {
        let key = (table.info.id, piece.clone(), wanted.clone());
        if let Some(column) = lock(&self.engine.decoded).get(&key) {
            return Ok(column.clone());
        }
        let mut parts = Vec::new();
        table.files[piece.file].read(piece, std::slice::from_ref(wanted), |columns| -> Flow {
            parts.extend(columns);
            Ok(())
        })?;
        let column = Column::concat(parts.iter());
        if self.engine.memory.reserve(column.memory(), 4) {
            lock(&self.engine.decoded).insert(key, column.clone());
        }
        Ok(column)
    }
}
