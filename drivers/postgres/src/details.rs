//! Defaults, indexes, constraints, routines, sequences and triggers, read on demand.

use datagate_core::catalog::{Constraint, ConstraintKind, Definition, Details, Name, Object, ObjectKind, Table};
use datagate_core::driver::Wanted;
use datagate_core::emit::{write_identifier, write_string};
use datagate_core::error::Result;

use crate::DIALECT;
use crate::connect::PostgresSession;
use crate::script::Fields;

/// Separates names inside one field. No identifier is likely to hold it, and one that does only hides a definition.
const SEPARATOR: char = '\u{1f}';

fn table_id(name: &Name) -> String {
    let (mut qualified, mut literal) = (String::new(), String::new());
    write_identifier(&mut qualified, &name.schema, DIALECT.spelling());
    qualified.push('.');
    write_identifier(&mut qualified, &name.name, DIALECT.spelling());
    write_string(&mut literal, &qualified, DIALECT.spelling());
    format!("{literal}::regclass")
}

/// The functions and other relations that an object depends on, apart from the table's own sequences.
fn dependencies(catalog: &str, id: &str, table: &str) -> String {
    format!(
        "(SELECT string_agg(array_to_string((pg_identify_object_as_address(d.refclassid, d.refobjid, 0)).object_names, chr(31)), chr(31))
          FROM pg_depend d WHERE d.classid = '{catalog}'::regclass AND d.objid = {id} AND d.deptype = 'n'
            AND d.refclassid IN ('pg_proc'::regclass, 'pg_class'::regclass) AND d.refobjid <> {table}
            AND NOT EXISTS (SELECT FROM pg_depend o WHERE o.classid = d.refclassid AND o.objid = d.refobjid AND o.refobjid = {table}))"
    )
}

pub async fn read(session: &mut PostgresSession, table: &Table) -> Result<Details> {
    let id = table_id(&table.name);
    // After the first statement, each gives: name, text, column numbers, expression trees, dependencies, kind.
    let statements = [
        format!("SELECT attnum, attname FROM pg_attribute WHERE attrelid = {id} AND attnum > 0 AND NOT attisdropped"),
        format!(
            "SELECT attname, CASE WHEN attgenerated <> '' THEN 'GENERATED AS ' ELSE '' END || pg_get_expr(adbin, adrelid, true), '', adbin, {}, 'd'
             FROM pg_attrdef a JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE adrelid = {id}",
            dependencies("pg_attrdef", "a.oid", &id)
        ),
        format!(
            "SELECT relname, CASE WHEN indisunique THEN 'UNIQUE ' ELSE '' END || substr(full_text, strpos(full_text, ' USING ') + 7),
               indkey, concat(indexprs, ' ', indpred), {}, 'i'
             FROM pg_index JOIN pg_class c ON c.oid = indexrelid, pg_get_indexdef(indexrelid, 0, true) AS full_text
             WHERE indrelid = {id} AND indisvalid AND NOT indisprimary",
            dependencies("pg_class", "c.oid", &id)
        ),
        format!(
            "SELECT conname, pg_get_constraintdef(c.oid, true), concat(conkey, ' ', indkey), concat(conbin, ' ', indexprs, ' ', indpred),
               concat_ws(chr(31), {}, {}), contype
             FROM pg_constraint c LEFT JOIN pg_index ON indexrelid = conindid WHERE conrelid = {id} AND contype IN ('u', 'c', 'x')",
            dependencies("pg_constraint", "c.oid", &id),
            dependencies("pg_class", "conindid", &id)
        ),
    ];
    let (mut details, mut columns) = (Details::default(), vec![]);
    let take = |statement: usize, row: Fields<'_>| {
        if statement == 0 {
            return columns.extend(row.numbers(0).next().map(|number| (number, row.text(1).to_owned())));
        }
        let (name, definition) = (row.text(0).to_owned(), definition(row, &columns));
        let name = if row.text(5) == "d" { name } else { unnumbered(&name).to_owned() };
        let kind = match row.text(5) {
            "d" => return details.defaults.push((name, definition)),
            "i" => return details.indexes.push((name, definition)),
            "u" => ConstraintKind::Unique,
            "c" => ConstraintKind::Check,
            _ => ConstraintKind::Exclusion,
        };
        details.constraints.push(Constraint { name: Some(name), kind, definition });
    };
    session.ask(&statements.each_ref().map(String::as_str), take).await?;
    Ok(details)
}

/// A generated name is numbered among its siblings, which may be hidden.
fn unnumbered(name: &str) -> &str {
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    if ["_check", "_key", "_idx", "_excl"].iter().any(|end| stem.ends_with(end)) { stem } else { name }
}

fn definition(row: Fields<'_>, columns: &[(i32, String)]) -> Definition {
    let whole_row = row.columns_read(3).any(|number| number == 0);
    let numbers: Vec<i32> = row.numbers(2).chain(row.columns_read(3)).collect();
    let named = columns.iter().filter(|(number, _)| whole_row || numbers.contains(number));
    let parts: Vec<&str> = row.text(4).split_terminator(SEPARATOR).collect();
    Definition {
        text: row.text(1).to_owned(),
        columns: named.map(|(_, name)| name.clone()).collect(),
        objects: parts.chunks(2).map(|pair| Name::new(pair[0], pair.get(1).unwrap_or(&""))).collect(),
    }
}

pub async fn objects(session: &mut PostgresSession, wanted: Wanted<'_>) -> Result<Vec<Object>> {
    const USER_SCHEMA: &str = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'";
    // Each gives: schema, name, signature, comment, the owner's schema and name, the owner's columns.
    let routines = |kinds: &str| {
        format!(
            "SELECT n.nspname, proname, '(' || pg_get_function_identity_arguments(p.oid) || ')' || coalesce(' RETURNS ' || pg_get_function_result(p.oid), ''),
               obj_description(p.oid, 'pg_proc')
             FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE {USER_SCHEMA} AND prokind IN ({kinds})"
        )
    };
    let sql = match wanted.kind {
        ObjectKind::Function => routines("'f', 'a', 'w'"),
        ObjectKind::Procedure => routines("'p'"),
        ObjectKind::Sequence => format!(
            "SELECT n.nspname, s.relname, format_type(seqtypid, NULL) || ' INCREMENT ' || seqincrement, obj_description(s.oid, 'pg_class'),
               n.nspname, t.relname, attname
             FROM pg_sequence JOIN pg_class s ON s.oid = seqrelid JOIN pg_namespace n ON n.oid = s.relnamespace
               LEFT JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = s.oid AND refclassid = classid AND deptype IN ('a', 'i')
               LEFT JOIN pg_class t ON t.oid = refobjid LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
             WHERE {USER_SCHEMA}"
        ),
        ObjectKind::Trigger => format!(
            "SELECT n.nspname, tgname,
               CASE WHEN tgtype & 2 > 0 THEN 'BEFORE ' WHEN tgtype & 64 > 0 THEN 'INSTEAD OF ' ELSE 'AFTER ' END
                 || concat_ws(' OR ', CASE WHEN tgtype & 4 > 0 THEN 'INSERT' END, CASE WHEN tgtype & 16 > 0 THEN 'UPDATE' END,
                   CASE WHEN tgtype & 8 > 0 THEN 'DELETE' END, CASE WHEN tgtype & 32 > 0 THEN 'TRUNCATE' END),
               obj_description(g.oid, 'pg_trigger'), n.nspname, relname,
               (SELECT string_agg(attname, chr(31)) FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
                WHERE classid = 'pg_trigger'::regclass AND objid = g.oid AND refobjid = tgrelid)
             FROM pg_trigger g JOIN pg_class t ON t.oid = tgrelid JOIN pg_namespace n ON n.oid = relnamespace
             WHERE NOT tgisinternal AND {}",
            wanted.owner.map_or_else(|| USER_SCHEMA.to_owned(), |owner| format!("tgrelid = {}", table_id(owner)))
        ),
    };
    let mut objects = vec![];
    let take = |_, row: Fields<'_>| {
        objects.push(Object {
            name: Name::new(row.text(0), row.text(1)),
            kind: wanted.kind,
            signature: row.text(2).to_owned(),
            comment: row.optional(3).map(Into::into),
            owner: row.optional(5).map(|table| Name::new(row.text(4), table)),
            columns: row.text(6).split_terminator(SEPARATOR).map(Into::into).collect(),
        });
    };
    session.ask(&[&sql], take).await?;
    Ok(objects)
}

pub async fn writable_object(session: &mut PostgresSession) -> Result<Option<String>> {
    let sql = "SELECT oid::regclass FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p')
        AND (has_table_privilege(oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(oid, 'INSERT, UPDATE')) LIMIT 1";
    let mut found = None;
    session.ask(&[sql], |_, row| found = Some(row.text(0).to_owned())).await?;
    Ok(found)
}
