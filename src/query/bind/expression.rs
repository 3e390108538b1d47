//! Binds operators and other keyword forms.

use super::Binder;
use super::scope::Context;
use crate::error::Result;
use crate::query::expr::SubqueryKind;
use crate::query::outline::Equality;
use crate::query::typing::Typing;
use crate::query::{Comparison, Expr, Op};
use crate::spark::{DataType, Value, Version};
use crate::syntax::ast::{self, ExprKind};

impl Binder<'_> {
    pub(super) fn expression(&mut self, expr: &ast::Expr, context: &Context<'_>) -> Result<Expr> {
        let typing = self.typing(expr.span);
        let bound = match &expr.kind {
            ExprKind::Literal(value, data_type) => Expr::literal(value.clone(), data_type.clone()),
            ExprKind::Column(path) => self.column(path, context)?,
            ExprKind::Star { .. } => return Err(self.error(expr.span, "`*` cannot stand here; name a column")),
            ExprKind::Field(value, name) => {
                let value = self.expression(value, context)?;
                self.field(value, name, context)?
            }
            ExprKind::Operator(name, operands) => operator(name, self.expressions(operands, context)?, typing),
            ExprKind::Call(call) => self.call(call, expr.span, context)?,
            ExprKind::Cast { value, to, lenient } => typing.convert(self.expression(value, context)?, to, *lenient),
            ExprKind::InQuery(value, query) => {
                let values = if let ExprKind::Operator("tuple", parts) = &value.kind {
                    parts
                } else {
                    std::slice::from_ref(&**value)
                };
                let values = self.expressions(values, context)?;
                self.subquery(SubqueryKind::In(values.len()), values, query, context)?
            }
            ExprKind::Exists(query) => self.subquery(SubqueryKind::Exists, Vec::new(), query, context)?,
            ExprKind::Scalar(query) => self.subquery(SubqueryKind::Scalar, Vec::new(), query, context)?,
            ExprKind::Lambda(parameters, body) => {
                let unknown = typing.opaque("a lambda function", Vec::new(), true);
                let aliases: Vec<_> = context
                    .aliases
                    .iter()
                    .cloned()
                    .chain(parameters.iter().map(|name| (name.text.clone(), unknown.clone())))
                    .collect();
                typing.opaque(
                    "a lambda function",
                    vec![self.expression(body, &context.with_aliases(&aliases, true))?],
                    true,
                )
            }
            ExprKind::Unsupported(what, operands) => typing.opaque(what, self.expressions(operands, context)?, true),
        };
        // A random number keeps its own place, which is where a rewrite replaces it.
        Ok(if bound.op == Op::Random && bound.span.end > 0 { bound } else { bound.at(expr.span) })
    }

    pub(super) fn expressions(&mut self, exprs: &[ast::Expr], context: &Context<'_>) -> Result<Vec<Expr>> {
        let mut bound = Vec::new();
        for expr in exprs {
            match expr.kind {
                ExprKind::Star { .. } => {
                    bound.extend(self.star(expr, false, context)?.into_iter().map(|(_, value)| value))
                }
                _ => bound.push(self.expression(expr, context)?),
            }
        }
        Ok(bound)
    }

    /// The terms of a `WHERE` or of the `ON` of the given join. Equalities among them enter the outline.
    pub(super) fn conditions(
        &mut self,
        expr: &ast::Expr,
        join: Option<usize>,
        context: &Context<'_>,
    ) -> Result<Vec<Expr>> {
        let typing = self.typing(expr.span);
        match (&expr.kind, context.block) {
            (ExprKind::Operator("and", terms), _) => {
                Ok(terms.iter().map(|term| self.conditions(term, join, context)).collect::<Result<Vec<_>>>()?.concat())
            }
            (ExprKind::Operator(name @ ("=" | "<=>"), operands), Some(block)) => {
                let operands = [self.expression(&operands[0], context)?, self.expression(&operands[1], context)?];
                let term = operator(name, operands.to_vec(), typing);
                Ok(self.record(term, Equality { block, join, span: expr.span, operands }).conjuncts())
            }
            _ => {
                let term = self.expression(expr, context)?;
                if term.any(|inner| matches!(inner.op, Op::Aggregate { .. } | Op::Window(_) | Op::Grouping)) {
                    return Err(self.error(
                        expr.span,
                        "an aggregate or window function cannot stand in WHERE or ON; use HAVING or a subquery",
                    ));
                }
                if !matches!(term.data_type, DataType::Boolean | DataType::Null | DataType::Unknown | DataType::String)
                {
                    return Err(self.error(
                        expr.span,
                        format!(
                            "a condition must be true or false, and this is {}; compare it with something",
                            term.data_type
                        ),
                    ));
                }
                let null_safe = as_null_safe(&term).filter(|_| join.is_some() && typing.rules.version >= Version::V4_1);
                Ok(null_safe.unwrap_or_else(|| typing.condition(term)).conjuncts())
            }
        }
    }

    pub(super) fn record(&mut self, term: Expr, equality: Equality) -> Expr {
        self.outline.equalities.push(equality);
        Expr { equality: Some(self.outline.equalities.len() - 1), ..term }
    }

    /// A constant whole number, as in `LIMIT`.
    pub(super) fn whole_number(&mut self, expr: &ast::Expr) -> Result<i64> {
        let value = self.constant(expr)?;
        let number =
            value.as_literal().filter(|number| value.data_type.is_integer() && !number.is_null()).map(Value::int);
        number.ok_or_else(|| self.error(expr.span, "a constant whole number is needed here; write one"))
    }

    pub(super) fn constant(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let scope = super::Scope::default();
        self.expression(
            expr,
            &Context { scope: &scope, available: &[], block: None, outer: None, aliases: &[], aliases_first: false },
        )
    }
}

/// `a = b OR (a IS NULL AND b IS NULL)`, which Spark from 4.1 on joins by as `a <=> b`.
fn as_null_safe(term: &Expr) -> Option<Expr> {
    let equality = term
        .args
        .iter()
        .find(|branch| branch.op == Op::Compare(Comparison::Equal))
        .filter(|_| term.op == Op::Or && term.args.len() == 2)?;
    let both_null = term.args.iter().find(|branch| branch.op == Op::And && branch.args.len() == 2)?;
    let is_tested = |operand: &Expr| both_null.args.contains(&operand.clone().null_test());
    equality
        .args
        .iter()
        .all(is_tested)
        .then(|| Expr::test(Op::Compare(Comparison::NullSafeEqual), equality.args.clone()))
}

pub(super) fn operator(name: &str, mut args: Vec<Expr>, typing: Typing) -> Expr {
    let compare = |test, left: &Expr, right: &Expr| typing.compare(test, left.clone(), right.clone());
    match (name, &args[..]) {
        ("and", _) => typing.logic(Op::And, args),
        ("or", _) => typing.logic(Op::Or, args),
        ("not", [_]) => typing.logic(Op::Not, args),
        ("=", [a, b]) => compare(Comparison::Equal, a, b),
        ("<>", [a, b]) => compare(Comparison::Equal, a, b).negated(),
        ("<=>" | "equal_null", [a, b]) => compare(Comparison::NullSafeEqual, a, b),
        ("<", [a, b]) => compare(Comparison::Less, a, b),
        ("<=", [a, b]) => compare(Comparison::LessOrEqual, a, b),
        (">", [a, b]) => compare(Comparison::Greater, a, b),
        (">=", [a, b]) => compare(Comparison::GreaterOrEqual, a, b),
        ("between", [a, low, high]) => typing.logic(
            Op::And,
            vec![compare(Comparison::GreaterOrEqual, a, low), compare(Comparison::LessOrEqual, a, high)],
        ),
        ("istrue" | "isfalse", [a]) => compare(Comparison::NullSafeEqual, a, &Expr::truth(name == "istrue")),
        ("isnull", [_]) => args.remove(0).null_test(),
        ("isnotnull", [_]) => args.remove(0).null_test().negated(),
        ("in", [_, ..]) => typing.in_list(args),
        ("case", _) | ("if", [_, _, _]) => typing.case(args),
        ("case of", [subject, rest @ ..]) => {
            let branch = |pair: &[Expr]| {
                if let [value, result] = pair {
                    vec![compare(Comparison::Equal, subject, value), result.clone()]
                } else {
                    pair.to_vec()
                }
            };
            typing.case(rest.chunks(2).flat_map(branch).collect())
        }
        ("coalesce", [_, ..]) | ("nvl" | "ifnull", [_, _]) => typing.coalesce(args),
        ("nullif", [a, b]) => typing.case(vec![
            compare(Comparison::Equal, a, b),
            Expr::literal(Value::Null, a.data_type.clone()),
            a.clone(),
        ]),
        ("nvl2", [test, present, absent]) => {
            typing.case(vec![test.clone().null_test(), absent.clone(), present.clone()])
        }
        ("ilike", [_, _]) => typing.call("like", args.into_iter().map(|arg| typing.call("lower", vec![arg])).collect()),
        ("tuple" | "struct", _) => {
            let named = args.into_iter().enumerate().flat_map(|(at, arg)| {
                let field = arg.as_column().map_or_else(|| format!("col{}", at + 1), |column| column.name.clone());
                [Expr::literal(Value::text(field), DataType::String), arg]
            });
            typing.call("named_struct", named.collect())
        }
        _ => match (cast_function(name), &args[..]) {
            (Some(to), [_]) => typing.cast(args.remove(0), &to),
            _ => typing.call(name, args),
        },
    }
}

fn cast_function(name: &str) -> Option<DataType> {
    Some(match name {
        "boolean" => DataType::Boolean,
        "tinyint" => DataType::TinyInt,
        "smallint" => DataType::SmallInt,
        "int" => DataType::Int,
        "bigint" => DataType::BigInt,
        "float" => DataType::Float,
        "double" => DataType::Double,
        "string" => DataType::String,
        "binary" => DataType::Binary,
        "date" | "to_date" => DataType::Date,
        "timestamp" | "to_timestamp" => DataType::Timestamp,
        _ => return None,
    })
}
