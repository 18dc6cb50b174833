//! Joins. USING and NATURAL become ON over visible columns, so the engine never matches a hidden one.

use std::rc::Rc;

use datagate_core::grammar::{Family, Function};
use datagate_core::semantics::SharedColumns;
use datagate_core::tree::{Comparison, Expr, Join, JoinKind, Source};
use sqlparser::ast::{self, JoinConstraint, JoinOperator};
use sqlparser::tokenizer::Token;

use super::from::Entry;
use super::scope::{Clause, Item, Names};
use super::{Binder, refuse_if, unsupported};
use crate::reply::{Refusal, Result};

const MOST_JOINS: usize = 200;

/// The ON conditions that wait until the whole FROM and the outputs are known: a place for each join, in the order that
/// the joins were completed.
pub type Late<'a> = Vec<Option<&'a ast::Expr>>;

impl<'a> Binder<'a> {
    /// Leaves the names in the current scope.
    pub(super) fn from(&mut self, from: &'a [ast::TableWithJoins]) -> Result<(Vec<Source>, Late<'a>)> {
        let (mut sources, mut late) = (vec![], vec![]);
        for entry in from {
            let left = self
                .semantics
                .joins
                .comma_is_join
                .then(|| sources.pop())
                .flatten()
                .map(|source| (source, std::mem::take(&mut self.scope().names)));
            let (source, names) = self.joined(left, entry, &mut late)?;
            sources.push(source);
            self.scope().names.append(names);
        }
        Ok((sources, late))
    }

    pub(super) fn joined(
        &mut self,
        left: Option<Entry<'a>>,
        entry: &'a ast::TableWithJoins,
        late: &mut Late<'a>,
    ) -> Result<Entry<'a>> {
        let ast::TableWithJoins { relation, joins } = entry;
        let mut left = match left {
            Some(left) => self.join(left, relation, JoinKind::Inner, &JoinConstraint::None, late)?,
            None => self.factor(relation, late)?,
        };
        for ast::Join { relation, global, join_operator } in joins {
            refuse_if(*global, "GLOBAL JOIN", "")?;
            let (kind, constraint) = kind_of(join_operator)?;
            left = match (relation, constraint) {
                (ast::TableFactor::NestedJoin { table_with_joins: rest, alias: None }, JoinConstraint::None)
                    if self.continues_run(rest)? =>
                {
                    self.nested(|binder| binder.joined(Some(left), rest, late))?
                }
                _ => self.join(left, relation, kind, constraint, late)?,
            };
        }
        Ok(left)
    }

    fn join(
        &mut self,
        left: Entry<'a>,
        right: &'a ast::TableFactor,
        kind: JoinKind,
        constraint: &'a JoinConstraint,
        late: &mut Late<'a>,
    ) -> Result<Entry<'a>> {
        let (left, left_names) = left;
        self.spend(left_names.columns.len() / 8)?;
        if late.len() >= MOST_JOINS {
            return Err(Refusal::invalid("The query joins too many tables."));
        }
        let before = self.scope().names.clone();
        self.scope().names.append(left_names.clone());
        let (right, right_names) = self.factor(right, late)?;
        let shared = match constraint {
            JoinConstraint::Using(columns) => {
                columns.iter().map(|name| self.using_name(name)).collect::<Result<_>>()?
            }
            JoinConstraint::Natural => {
                let is_shared = |item: &&Rc<Item<'a>>| {
                    item.in_star && right_names.columns.iter().any(|other| self.same(&other.name, &item.name))
                };
                left_names.columns.iter().filter(is_shared).map(|item| item.name.clone()).collect()
            }
            JoinConstraint::UsingAlias(..) => return Err(unsupported("an alias after USING", "")),
            JoinConstraint::On(_) | JoinConstraint::None => vec![],
        };
        let (names, mut on) = self.merge(kind, left_names, right_names, &shared)?;
        let written = if let JoinConstraint::On(condition) = constraint { Some(condition) } else { None };
        late.push(written.filter(|_| self.semantics.joins.on_is_resolved_late));
        if written.is_some() && !self.semantics.joins.on_is_resolved_late {
            self.scope().names = names.clone();
            on = self.condition(Clause::On, written)?;
        } else if on.is_none() && matches!(constraint, JoinConstraint::Natural) {
            on = Some(Expr::never().negated_if(true));
        }
        self.scope().names = before;
        Ok((Source::Join(Box::new(Join { kind, left, right, on })), names))
    }

    /// After a join without ON, the parser nests the joins that follow as if they were in parentheses. MySQL does not.
    fn continues_run(&self, joins: &ast::TableWithJoins) -> Result<bool> {
        if self.grammar.family != Family::Mysql {
            return Ok(false);
        }
        if let ast::TableFactor::Table { name, .. } = &joins.relation
            && let Some(first) = name.0.first().and_then(ast::ObjectNamePart::as_ident)
        {
            let tokens = &self.text.tokens;
            let before = &tokens[..tokens.partition_point(|token| token.span.start < first.span.start)];
            return Ok(before.last().is_none_or(|token| token.token != Token::LParen));
        }
        let is_same_either_way = |join: &ast::Join| {
            matches!(
                kind_of(&join.join_operator),
                Ok((JoinKind::Inner | JoinKind::Left | JoinKind::Cross, JoinConstraint::On(_) | JoinConstraint::None))
            )
        };
        refuse_if(
            !joins.joins.iter().all(is_same_either_way),
            "this join after one without ON",
            "Write CROSS JOIN last, or add ON.",
        )
        .map(|()| true)
    }

    fn using_name(&mut self, name: &'a ast::ObjectName) -> Result<std::borrow::Cow<'a, str>> {
        match self.parts(name)?[..] {
            [name] => Ok(self.fold(name)),
            _ => Err(unsupported("a qualified name in USING", "Use ON.")),
        }
    }

    /// The names after a join whose sides share these columns, and the condition that they are equal.
    fn merge(
        &mut self,
        kind: JoinKind,
        left: Names<'a>,
        right: Names<'a>,
        shared: &[std::borrow::Cow<'a, str>],
    ) -> Result<(Names<'a>, Option<Expr>)> {
        let find = |side: &Names<'a>, name: &str| {
            let first = side.columns.iter().position(|item| self.same(&item.name, name));
            if !self.semantics.names.first_match_wins {
                self.only(&side.columns, name)?;
            }
            first.ok_or_else(|| self.missing_column(name, &side.relations))
        };
        let mut pairs =
            shared.iter().map(|name| Ok([find(&left, name)?, find(&right, name)?])).collect::<Result<Vec<_>>>()?;
        self.spend(pairs.iter().map(|pair| left.columns[pair[0]].weight() + right.columns[pair[1]].weight()).sum())?;
        let sides = [&left.columns, &right.columns];
        let both = |pair: &[usize; 2]| [0, 1].map(|side| sides[side][pair[side]].expr.clone());
        let on = Expr::all(pairs.iter().map(both).map(|[one, other]| one.compare(Comparison::Equal, other)).collect());
        let merged = |pair: &[usize; 2]| match kind {
            JoinKind::Right => Rc::clone(&right.columns[pair[1]]),
            JoinKind::Full => Rc::new(Item::new(
                left.columns[pair[0]].name.clone(),
                Expr::call(Function::COALESCE, both(pair).into()),
            )),
            JoinKind::Inner | JoinKind::Left | JoinKind::Cross => Rc::clone(&left.columns[pair[0]]),
        };
        let order = self.semantics.joins.shared_columns;
        let first =
            usize::from(order == SharedColumns::FirstInTableOrder && kind == JoinKind::Right && !pairs.is_empty());
        if order == SharedColumns::FirstInTableOrder {
            pairs.sort_by_key(|pair| pair[first]);
        }
        let pair_at = |side: usize, at: usize| pairs.iter().find(|pair| pair[side] == at);
        let unshared = |side: usize| {
            sides[side]
                .iter()
                .enumerate()
                .filter(move |(at, _)| pair_at(side, *at).is_none())
                .map(|(_, item)| Rc::clone(item))
        };
        let columns = if order == SharedColumns::InPlace {
            let in_place = left
                .columns
                .iter()
                .enumerate()
                .map(|(at, item)| pair_at(0, at).map_or_else(|| Rc::clone(item), merged));
            in_place.chain(unshared(1)).collect()
        } else {
            pairs.iter().map(merged).chain(unshared(first)).chain(unshared(1 - first)).collect()
        };
        Ok((Names { relations: [left.relations, right.relations].concat(), columns }, on))
    }

    pub(super) fn late_conditions(&mut self, sources: &mut [Source], late: Late<'a>) -> Result<()> {
        let mut late = late.into_iter();
        sources.iter_mut().try_for_each(|source| self.fill(source, &mut late))
    }

    fn fill(&mut self, source: &mut Source, late: &mut impl Iterator<Item = Option<&'a ast::Expr>>) -> Result<()> {
        let Source::Join(join) = source else { return Ok(()) };
        self.fill(&mut join.left, late)?;
        self.fill(&mut join.right, late)?;
        if let Some(condition) = late.next().flatten() {
            join.on = self.condition(Clause::On, Some(condition))?;
        }
        Ok(())
    }
}

fn kind_of(operator: &JoinOperator) -> Result<(JoinKind, &JoinConstraint)> {
    match operator {
        // STRAIGHT_JOIN only orders the plan.
        JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::StraightJoin(on) => Ok((JoinKind::Inner, on)),
        JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => Ok((JoinKind::Left, on)),
        JoinOperator::Right(on) | JoinOperator::RightOuter(on) => Ok((JoinKind::Right, on)),
        JoinOperator::FullOuter(on) => Ok((JoinKind::Full, on)),
        JoinOperator::CrossJoin(on) => Ok((JoinKind::Cross, on)),
        JoinOperator::CrossApply | JoinOperator::OuterApply => Err(unsupported("APPLY", "Use LATERAL.")),
        JoinOperator::Semi(_)
        | JoinOperator::LeftSemi(_)
        | JoinOperator::RightSemi(_)
        | JoinOperator::Anti(_)
        | JoinOperator::LeftAnti(_)
        | JoinOperator::RightAnti(_) => Err(unsupported("SEMI and ANTI joins", "Use EXISTS or NOT EXISTS.")),
        JoinOperator::AsOf { .. }
        | JoinOperator::ArrayJoin
        | JoinOperator::LeftArrayJoin
        | JoinOperator::InnerArrayJoin => Err(unsupported("this kind of join", "")),
    }
}
