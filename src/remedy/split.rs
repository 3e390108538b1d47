//! The join becomes a union: other keys are joined as before, and hot keys against a broadcast of their partners.
//!
//! Equal keys are hot on both sides or on neither, so no match crosses the branches, and `IS NOT TRUE` keeps
//! NULL keys in the first. A side whose unmatched rows are kept cannot be broadcast as it is, so those rows
//! come from an anti join of their own. The union stands where the join stood, beneath any aggregate or limit.

use super::writing::keys::{WrittenKeys, bracketed, is_any_key};
use super::writing::relocation::Relocation;
use super::writing::{KEPT, render, require_union_allowed, wrapped};
use super::{Declined, Proposal, Proposals, Site, require};
use crate::query::outline::{Block, Condition, Named, WrittenJoin};
use crate::query::{Col, Operator};
use crate::spark::types::same_name;
use crate::spark::{DataType, JoinKind, Side};
use crate::syntax::edit::comments;
use crate::syntax::{Edit, Span};
use crate::units::plural;

const TEMPLATE: &str = include_str!("../../sql/split.sql");
const ALIASES: [&str; 2] = ["l", "r"];

/// Arrays of two are indexed by the sides as they are written.
struct Splitter<'a> {
    clause: &'a WrittenJoin,
    relocation: Relocation<'a>,
    rows: [String; 2],
    hot: [String; 2],
    condition: String,
    /// The columns that the condition reads.
    tested: Vec<Col>,
}

pub fn propose(site: &Site<'_>) -> Proposals {
    require(!site.heavy.is_empty(), "no key is hot")?;
    let keys = WrittenKeys::for_rewriting(site)?;
    let clause = keys.clause.ok_or("its keys are in WHERE; written as JOIN ... ON it could be split")?;
    require(clause.repeatable, "it would read its sides twice, and the two readings could differ")?;
    require_union_allowed(site)?;
    let may_fail =
        keys.pairs.iter().any(|pair| pair.casts_text() || pair.operands.iter().any(|operand| operand.is_fallible()));
    require(!may_fail, "testing its key early could raise an error for rows that the query filters out")?;
    let larger = site.heavy[0].larger_side();
    let (hot, small) = (keys.hot(site, |key| key.larger_side() == larger)?, keys.as_written(larger.other())?.1);
    require(
        clause.kind.may_copy(small) || !has_fallible_filter_above(site),
        "a later condition could raise an error for rows that this join drops",
    )?;
    require(
        clause.kind.may_copy(small) || !repeats_a_column(keys.block, clause),
        "its SELECT has one column twice under one name, on which Spark's optimiser fails",
    )?;

    let merged = clause.merged.iter().map(|(column, _)| Named {
        qualifier: Vec::new(),
        name: column.name.clone(),
        column: column.clone(),
        hidden: false,
    });
    let names: Vec<Named> = merged.filter(|_| clause.kind == JoinKind::Full).chain(clause.scopes.concat()).collect();
    let relocation = Relocation::new(site, keys.block, &names, &clause.sides);
    let alias_of = |column: &Col| ALIASES[usize::from(!clause.scopes[0].iter().any(|named| named.column == *column))];
    let column = |column: &Col| format!("{}.{}", alias_of(column), relocation.name_of(column).unwrap_or_default());
    let key_texts = |written: Side| -> Result<Vec<String>, Declined> {
        let planned = if keys.as_written(Side::Left)?.1 == written { Side::Left } else { Side::Right };
        let operands = keys.pairs.iter().map(|pair| pair.operands[planned.index()]);
        let text = |operand: &crate::query::Expr| match operand.as_column().filter(|_| keys.is_using()) {
            Some(key) => Ok(column(key)),
            None => relocation.rewritten(operand.span, alias_of).map(|text| bracketed(text, operand)),
        };
        operands.map(text).collect()
    };
    let constants: Vec<_> = hot.iter().map(|(_, constants)| constants.clone()).collect();
    let test = |side| key_texts(side).map(|texts| is_any_key(&texts, &constants, &site.key_types()));
    let tests = [test(Side::Left)?, test(Side::Right)?];
    let (condition, after) = match clause.condition {
        Condition::On(span) => (relocation.rewritten(span, alias_of)?, Span::new(clause.sides[1].end, span.start)),
        _ => (
            clause
                .merged
                .iter()
                .map(|(_, [a, b])| format!("{} = {}", column(a), column(b)))
                .collect::<Vec<_>>()
                .join(" AND "),
            Span::new(clause.sides[1].end, clause.span.end),
        ),
    };
    let in_condition = |span: Span| Span::new(clause.sides[1].end, clause.span.end).contains(span);
    let tested = keys
        .block
        .references
        .iter()
        .filter(|reference| in_condition(reference.span))
        .map(|reference| reference.column.clone())
        .collect();
    let splitter =
        Splitter { clause, relocation, rows: [site.fresh("left"), site.fresh("right")], hot: tests, condition, tested };

    let notes =
        comments(site.source, Span::new(clause.sides[0].end, clause.sides[1].start)) + &comments(site.source, after);
    let edits = splitter.edits(site, keys.block, notes + &splitter.branches(small)?.join("\nUNION ALL\n"))?;
    Ok(vec![Proposal::editing(
        edits,
        format!("give {} a separate branch, joined against a broadcast", plural(hot.len(), "hot key")),
    )])
}

fn repeats_a_column(block: &Block, clause: &WrittenJoin) -> bool {
    let is_merged =
        |column: &Col| clause.merged.iter().any(|(merged, parts)| merged == column || parts.contains(column));
    let is_twin = |a: &Named, b: &Named| {
        same_name(&a.name, &b.name) && (a.column == b.column || (is_merged(&a.column) && is_merged(&b.column)))
    };
    block
        .results
        .iter()
        .enumerate()
        .any(|(at, result)| block.results[..at].iter().any(|earlier| is_twin(earlier, result)))
}

/// Spark pushes such a condition into the inner join of the hot branch, and from there beneath it.
fn has_fallible_filter_above(site: &Site<'_>) -> bool {
    let is_above = |node: &crate::query::Node| {
        node.inputs.iter().any(|input| input.find(&mut |below| std::ptr::eq(below, site.node).then_some(())).is_some())
    };
    let tests =
        site.plan.descendants().into_iter().filter(|node| matches!(node.op, Operator::Filter(_)) && is_above(node));
    tests
        .flat_map(|node| node.op.expressions())
        .any(|test| test.is_fallible() && test.columns().iter().any(|column| site.node.output.contains(column)))
}

impl Splitter<'_> {
    fn side_of(&self, column: &Col) -> Option<Side> {
        Side::BOTH.into_iter().find(|side| self.clause.scopes[side.index()].iter().any(|named| named.column == *column))
    }

    fn select_list(&self, absent: Option<Side>) -> String {
        let value = |column: &Col| match self.side_of(column).filter(|side| Some(*side) != absent) {
            Some(side) => format!("{}.{}", ALIASES[side.index()], self.relocation.name_of(column).unwrap_or_default()),
            None => "NULL".into(),
        };
        let needed = self
            .relocation
            .exposed
            .iter()
            .map(|exposed| &exposed.named.column)
            .filter(|column| self.relocation.is_needed_outside(column, &[self.clause.span]));
        let item = |column: &Col| match self
            .clause
            .merged
            .iter()
            .find(|(merged, _)| merged == column && self.side_of(column).is_none())
        {
            Some((_, [a, b])) => format!(
                "coalesce({}, {}) AS {}",
                value(a),
                value(b),
                self.relocation.name_of(column).unwrap_or_default()
            ),
            None => value(column),
        };
        let items: Vec<String> = needed.map(item).collect();
        if items.is_empty() { "1 AS unskew_row".into() } else { wrapped(&items, ", ") }
    }

    fn rows(&self, side: Side, columns: &str, test: &str) -> String {
        render(
            TEMPLATE,
            "rows",
            &[
                ("columns", columns),
                ("rows", &self.rows[side.index()]),
                ("alias", ALIASES[side.index()]),
                ("test", test),
            ],
        )
    }

    /// One side's hot rows, reduced to what the condition needs to know of them.
    fn distinct_hot_rows(&self, side: Side) -> Result<String, Declined> {
        let tested =
            crate::query::column::unique(self.tested.iter().filter(|column| self.side_of(column) == Some(side)));
        let is_key =
            |column: &&Col| self.hot[side.index()].contains(&self.relocation.name_of(column).unwrap_or_default());
        let is_comparable = |column: &&Col| {
            column.data_type.is_hashable() && (is_key(column) || !column.data_type.contains(&DataType::is_float))
        };
        require(
            tested.iter().all(is_comparable),
            "its condition reads floats or maps, which cannot be made distinct safely",
        )?;
        let names: Vec<String> = tested.iter().filter_map(|column| self.relocation.name_of(column)).collect();
        Ok(self.rows(side, &format!("DISTINCT {}", names.join(", ")), &self.hot[side.index()]))
    }

    fn branch(&self, kind: JoinKind, sides: [String; 2], broadcast: Option<Side>, absent: Option<Side>) -> String {
        let hint = broadcast.map(|side| format!("/*+ BROADCAST({}) */ ", ALIASES[side.index()])).unwrap_or_default();
        // Spark has no right anti join, so there the right side comes first.
        let first = usize::from(absent == Some(Side::Left));
        let [left, right] =
            [format!("{} {}", sides[0], ALIASES[first]), format!("{} {}", sides[1], ALIASES[1 - first])];
        let values = [
            ("hint", &*hint),
            ("columns", &self.select_list(absent)),
            ("left", &left),
            ("join", kind.keywords()),
            ("right", &right),
            ("condition", &self.condition),
        ];
        render(TEMPLATE, "branch", &values)
    }

    fn branches(&self, small: Side) -> Result<Vec<String>, Declined> {
        let (kind, large) = (self.clause.kind, small.other());
        let cold = Side::BOTH.map(|side| self.rows(side, "*", &format!("({}) IS NOT TRUE", self.hot[side.index()])));
        let hot = Side::BOTH.map(|side| self.rows(side, "*", &self.hot[side.index()]));
        let mut branches = vec![self.branch(kind, cold, None, None)];
        if kind.may_copy(small) {
            branches.push(self.branch(kind, hot, Some(small), None));
        } else if kind.only_filters() {
            branches.push(self.branch(kind, [hot[0].clone(), self.distinct_hot_rows(large)?], Some(large), None));
        } else {
            let matching = if kind != JoinKind::Full {
                JoinKind::Inner
            } else if large == Side::Left {
                JoinKind::Left
            } else {
                JoinKind::Right
            };
            branches.push(self.branch(matching, hot.clone(), Some(small), None));
            branches.push(self.branch(
                JoinKind::Anti,
                [hot[small.index()].clone(), self.distinct_hot_rows(large)?],
                Some(large),
                Some(large),
            ));
        }
        Ok(branches)
    }

    fn edits(&self, site: &Site<'_>, block: &Block, branches: String) -> Result<Vec<Edit>, Declined> {
        let (clause, alias) = (self.clause, site.fresh("joined"));
        // A hint reaches no further than its own SELECT, so those for a side's own joins move with it.
        let select_list = |side: Side| -> Result<String, Declined> {
            let has_joins = block.joins.iter().any(|join| clause.sides[side.index()].contains(join.span));
            let is_inside = |name: &str| {
                block.factors.iter().any(|factor| {
                    clause.sides[side.index()].contains(factor.span)
                        && factor.name.as_deref().is_some_and(|own| own.eq_ignore_ascii_case(name))
                })
            };
            let moved = block.select.hints.iter().filter(|hint| {
                has_joins && hint.arguments.iter().any(|argument| is_inside(site.source.text(argument.span)))
            });
            let hints = moved
                .map(|hint| Ok(format!("/*+ {} */ ", site.quote(hint.span)?)))
                .collect::<Result<String, Declined>>()?;
            Ok(hints + &self.relocation.select_list(&clause.scopes[side.index()]))
        };
        let (left, right) = (select_list(Side::Left)?, select_list(Side::Right)?);
        let values = [
            ("left_rows", &*self.rows[0]),
            ("left_columns", &left),
            ("left", KEPT),
            ("right_rows", &self.rows[1]),
            ("right_columns", &right),
            ("right", KEPT),
            ("branches", &branches),
            ("alias", &alias),
        ];
        Ok([
            site.surround(clause.span, &clause.sides, &render(TEMPLATE, "join", &values)),
            self.relocation.redirect(&alias, &[clause.span])?,
        ]
        .concat())
    }
}
