//! Defaults, indexes, constraints, routines, sequences and triggers, read on demand.

use std::collections::BTreeMap;

use datagate_core::catalog::{
    Column, Constraint, ConstraintKind, Definition, Details, Name, Object, ObjectKind, Table,
};
use datagate_core::driver::Wanted;
use datagate_core::error::Result;

use crate::connect::MysqlSession;
use crate::definition::{columns_named, quoted};
use crate::script::{Fields, in_user_schemas, literal};

fn describe(text: String, table: &Table) -> Definition {
    // Only MariaDB's `nextval(`schema`.`sequence`)` names another object.
    if let Some([schema, name]) = text.strip_prefix("nextval(").map(|rest| quoted(rest, '`')).as_deref() {
        return Definition { objects: vec![Name::new(schema, name)], columns: vec![], text };
    }
    // No column has an empty name, so the policy withholds a definition that names an unknown one.
    let name =
        |position| table.columns.get(position).map_or_else(String::new, |column: &Column| column.name.to_string());
    let columns = columns_named(&text, table).into_iter().map(name).collect();
    Definition { text, columns, objects: vec![] }
}

pub async fn read(session: &mut MysqlSession, table: &Table) -> Result<Details> {
    let (schema, name) = (literal(&table.name.schema), literal(&table.name.name));
    let this_table = format!("table_schema = {schema} AND table_name = {name}");
    let statements = [
        format!(
            "SELECT column_name, column_default, generation_expression, extra, column_default IS NULL FROM information_schema.columns WHERE {this_table}"
        ),
        format!(
            "SELECT index_name, seq_in_index, column_name, {}, non_unique, index_type FROM information_schema.statistics
             WHERE {this_table} AND index_name <> 'PRIMARY'",
            if session.is_mariadb { "NULL" } else { "expression" }
        ),
        if session.is_mariadb {
            format!(
                "SELECT constraint_name, check_clause FROM information_schema.check_constraints WHERE constraint_schema = {schema} AND table_name = {name}"
            )
        } else {
            format!(
                "SELECT constraint_name, check_clause FROM information_schema.check_constraints
                 JOIN information_schema.table_constraints USING (constraint_schema, constraint_name) WHERE {this_table} AND constraint_type = 'CHECK'"
            )
        },
    ];
    let is_mariadb = session.is_mariadb;
    let (mut details, mut indexes) = (Details::default(), BTreeMap::<String, (String, BTreeMap<u32, String>)>::new());
    let take = |statement: usize, row: Fields<'_>| match (statement, row.text(0).to_owned()) {
        (0, column) => details.defaults.extend(default(row, is_mariadb).map(|text| (column, describe(text, table)))),
        (1, index) => {
            let prefix = match (row.text(4), row.text(5)) {
                ("0", _) => "UNIQUE ".to_owned(),
                (_, "BTREE") => String::new(),
                (_, method) => format!("{method} "),
            };
            let part = row
                .non_empty(2)
                .map_or_else(|| format!("({})", row.text(3)), |column| format!("`{}`", column.replace('`', "``")));
            indexes.entry(index).or_insert((prefix, BTreeMap::new())).1.insert(row.number(1), part);
        }
        (_, name) => {
            // An unnamed check is numbered among those on hidden columns.
            let name = Some(name).filter(|name| !name.contains("_chk_") && !name.starts_with("CONSTRAINT_"));
            details.constraints.push(Constraint {
                name,
                kind: ConstraintKind::Check,
                definition: describe(format!("CHECK ({})", row.text(1)), table),
            });
        }
    };
    session.ask(&statements, take).await?;
    for (name, (prefix, parts)) in indexes {
        // An unnamed index is called after its first column, and numbered among those that may be hidden.
        let unnumbered = name.trim_end_matches(|character: char| character.is_ascii_digit()).strip_suffix('_');
        let name = unnumbered.filter(|stem| parts.get(&1) == Some(&format!("`{stem}`"))).unwrap_or(&name).to_owned();
        let text = format!("{prefix}({})", Vec::from_iter(parts.into_values()).join(", "));
        if prefix == "UNIQUE " {
            details.constraints.push(Constraint {
                name: Some(name.clone()),
                kind: ConstraintKind::Unique,
                definition: describe(text.clone(), table),
            });
        }
        details.indexes.push((name, describe(text, table)));
    }
    Ok(details)
}

fn default(row: Fields<'_>, is_mariadb: bool) -> Option<String> {
    match (row.text(1), row.non_empty(2)) {
        (_, Some(expression)) => Some(format!("GENERATED AS {expression}")),
        _ if row.text(3).contains("auto_increment") => Some("auto_increment".to_owned()),
        // MariaDB gives an expression, in which no default is the word NULL.
        (text, None) => (row.text(4) == "0" && !(is_mariadb && text == "NULL")).then(|| text.to_owned()),
    }
}

pub async fn objects(session: &mut MysqlSession, wanted: Wanted<'_>) -> Result<Vec<Object>> {
    // Each gives: schema, name, signature, comment, owner, and the text in which the owner's columns are looked for.
    let routines = |kind: &str| {
        format!(
            "SELECT routine_schema, routine_name, CONCAT('(', COALESCE((
               SELECT GROUP_CONCAT(CONCAT_WS(' ', NULLIF(parameter_mode, 'IN'), parameter_name, p.dtd_identifier) ORDER BY ordinal_position SEPARATOR ', ')
               FROM information_schema.parameters p WHERE p.specific_schema = r.routine_schema AND p.specific_name = r.specific_name
                 AND p.routine_type = r.routine_type AND ordinal_position > 0), ''), ')', COALESCE(CONCAT(' RETURNS ', r.dtd_identifier), '')),
               routine_comment
             FROM information_schema.routines r WHERE routine_type = '{kind}' AND {}",
            in_user_schemas("routine_schema")
        )
    };
    let sql = match wanted.kind {
        ObjectKind::Function => routines("FUNCTION"),
        ObjectKind::Procedure => routines("PROCEDURE"),
        ObjectKind::Sequence => format!(
            "SELECT table_schema, table_name, 'bigint', table_comment FROM information_schema.tables WHERE table_type = 'SEQUENCE' AND {}",
            in_user_schemas("table_schema")
        ),
        ObjectKind::Trigger => format!(
            "SELECT event_object_schema, trigger_name, CONCAT(action_timing, ' ', event_manipulation), '', event_object_table, action_statement
             FROM information_schema.triggers WHERE {}",
            wanted.owner.map_or_else(
                || in_user_schemas("event_object_schema"),
                |owner| format!("event_object_schema = {} AND event_object_table = {}", literal(&owner.schema), literal(&owner.name))
            )
        ),
    };
    let mut objects = vec![];
    let take = |_, row: Fields<'_>| {
        let words =
            row.text(5).split(|character: char| !character.is_alphanumeric() && character != '_').map(Into::into);
        objects.push(Object {
            name: Name::new(row.text(0), row.text(1)),
            kind: wanted.kind,
            signature: row.text(2).to_owned(),
            comment: row.non_empty(3).map(Into::into),
            owner: row.non_empty(4).map(|table| Name::new(row.text(0), table)),
            columns: words.chain(quoted(row.text(5), '`')).collect(),
        });
    };
    session.ask(&[sql], take).await?;
    Ok(objects)
}

pub async fn writable_object(session: &mut MysqlSession) -> Result<Option<String>> {
    const WRITES: [&str; 7] = ["ALL PRIVILEGES", "INSERT", "UPDATE", "DELETE", "DROP", "ALTER", "CREATE"];
    let mut found = None;
    let take = |_, row: Fields<'_>| {
        // What follows TO can hold a password's hash.
        let Some((grant, holder)) = row.text(0).split_once(" TO ") else { return };
        let Some((privileges, object)) = grant.split_once(" ON ") else { return };
        if WRITES.iter().any(|write| privileges.contains(write)) {
            found.get_or_insert_with(|| format!("{object}{}", if holder == "PUBLIC" { " (as PUBLIC)" } else { "" }));
        }
    };
    session.ask(&["SHOW GRANTS".to_owned()], take).await?;
    Ok(found)
}
