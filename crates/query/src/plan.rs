//! What a scan takes over from SQLite: filters on owners, names and times, and grouping.
//!
//! SQLite checks each row again, so a filter here may let too much through, and never too little.

use std::ffi::{CStr, CString};

use hetscope_tables::{Column, Kind, Selection, Table, Tables, Value};
use rusqlite::fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::types::ValueRef;
use rusqlite::vtab::{Filters, IndexConstraintOp as Operator, IndexInfo};
use rusqlite::{Result, ffi};

/// A guess. Only its ratios to the costs below matter.
const ROWS: f64 = 1e6;

/// As `EXPLAIN QUERY PLAN` shows it.
fn sign(operator: &Operator) -> Option<&'static str> {
    Some(match operator {
        Operator::SQLITE_INDEX_CONSTRAINT_EQ => "=",
        Operator::SQLITE_INDEX_CONSTRAINT_LT => "<",
        Operator::SQLITE_INDEX_CONSTRAINT_LE => "<=",
        Operator::SQLITE_INDEX_CONSTRAINT_GT => ">",
        Operator::SQLITE_INDEX_CONSTRAINT_GE => ">=",
        Operator::SQLITE_INDEX_CONSTRAINT_LIKE => "like",
        Operator::SQLITE_INDEX_CONSTRAINT_GLOB => "glob",
        _ => return None,
    })
}

/// Gives SQLite the plan as text: steps such as `rank =` and `name asc`, and its columns as bits.
pub fn choose(table: &Table, info: &mut IndexInfo) -> Result<()> {
    let (mut steps, column) =
        (Vec::new(), |index: i32| table.columns.get(usize::try_from(index).ok()?));
    let usable = info.constraints().enumerate().filter(|it| it.1.is_usable());
    for (at, own, mut sign) in Vec::from_iter(
        usable.filter_map(|(at, it)| Some((at, column(it.column())?, sign(&it.operator())?))),
    ) {
        let is_pattern = ["like", "glob"].contains(&sign);
        let fits = if is_pattern {
            own.kind == Kind::Text
        } else {
            info.collation(at)?.eq_ignore_ascii_case("binary")
        };
        if fits && (own.is_restrictable() || own.time().is_some()) {
            if info.set_in_constraint(at, true)? {
                sign = "in";
            }
            steps.push(format!("{} {sign}", own.name));
            info.constraint_usage(at).set_argv_index(steps.len() as i32);
        }
    }
    // Any two scans must cost more than a whole one, or SQLite would split an OR and merge rows by their ids.
    let narrowing = 0.5_f64.powi(steps.len() as i32);
    info.set_estimated_cost(ROWS * (0.7 + 0.3 * narrowing));
    info.set_estimated_rows((ROWS * narrowing.powi(3)) as i64 + 1);

    let order = info.order_bys().map(|it| {
        let own = column(it.column()).filter(|own| own.has_few_values())?;
        Some(format!("{} {}", own.name, if it.is_order_by_desc() { "desc" } else { "asc" }))
    });
    if let Some(order) = Option::<Vec<_>>::from_iter(order).filter(|it| !it.is_empty()) {
        steps.extend(order);
        info.set_order_by_consumed(true);
    }
    info.set_idx_num(info.col_used() as i32);
    info.set_idx_str(&steps.join(","))
}

/// None, unless it is of the column's kind. SQLite may convert another.
fn operand(column: &Column, value: ValueRef) -> Option<Value<'static>> {
    match (column.kind, value) {
        (Kind::Integer, ValueRef::Integer(number)) => Some(Value::Integer(number)),
        (Kind::Text, ValueRef::Text(bytes)) => {
            Some(Value::from(str::from_utf8(bytes).ok()?).into_owned())
        }
        _ => None,
    }
}

fn is_like(sign: &str, pattern: &CStr, value: &Value) -> bool {
    CString::new(value.to_string()).ok().is_none_or(|text| {
        // SAFETY: both only read the two strings.
        0 == unsafe {
            match sign {
                "like" => ffi::sqlite3_strlike(pattern.as_ptr(), text.as_ptr(), 0),
                _ => ffi::sqlite3_strglob(pattern.as_ptr(), text.as_ptr()),
            }
        }
    })
}

fn restrict(
    selection: &mut Selection,
    tables: &Tables,
    column: &Column,
    sign: &str,
    given: ValueRef,
) -> Option<()> {
    /// SQLite's own limit, beyond which it refuses the pattern.
    const MAX_PATTERN_BYTES: usize = 50_000;

    if let Some(time) = column.time() {
        // The casts saturate, and both ends are taken in.
        let (low, high) = match given {
            ValueRef::Integer(ns) => (ns.max(0) as u64, ns.max(0) as u64),
            ValueRef::Real(ns) => (ns.floor() as u64, ns.ceil() as u64),
            _ => return None,
        };
        selection.restrict_time(
            time,
            if sign.starts_with('<') { 0 } else { low }..=if sign.starts_with('>') {
                u64::MAX
            } else {
                high
            },
        );
        return None;
    }
    let given = operand(column, given)?;
    if ["like", "glob"].contains(&sign) {
        let pattern = CString::new(given.to_string())
            .ok()
            .filter(|it| it.count_bytes() <= MAX_PATTERN_BYTES)?;
        selection.restrict(tables, column, |it| is_like(sign, &pattern, it));
    } else {
        selection.restrict(tables, column, |it| match sign {
            "=" => *it == given,
            "<" | "<=" => *it <= given,
            _ => *it >= given,
        });
    }
    None
}

/// Follows what [`choose`] gave.
pub fn selection(
    tables: &Tables,
    table: &'static Table,
    (columns, steps): (i32, &str),
    values: &Filters,
) -> Result<Selection> {
    let mut selection = Selection::new(table);
    selection.columns = table
        .columns
        .iter()
        .enumerate()
        .filter(|it| columns >> it.0 & 1 == 1)
        .map(|it| it.1)
        .collect();
    for (at, (name, sign)) in steps.split(',').filter_map(|step| step.split_once(' ')).enumerate() {
        let Some(column) = table.columns.iter().find(|it| it.name == name) else { continue };
        match sign {
            "asc" | "desc" => selection.order.push((column, sign == "desc")),
            "in" if column.is_restrictable() => {
                let (mut list, mut all) = (values.in_values(at)?, Vec::new());
                while let Some(value) = list.next()? {
                    all.push(operand(column, value.into()));
                }
                if let Some(all) = Option::<Vec<_>>::from_iter(all) {
                    selection.restrict(tables, column, |it| all.contains(it));
                }
            }
            "in" => {}
            _ => _ = restrict(&mut selection, tables, column, sign, (&values[at]).into()),
        }
    }
    Ok(selection)
}
