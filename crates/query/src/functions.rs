//! The mathematics that SQLite has only when it is built with further flags.

use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::{Connection, Error, Result};

/// Each takes 8 bytes.
const MAX_VALUES: usize = 100_000_000;

type Function = fn(f64) -> f64;

const PLAIN: [(&str, Function); 7] = [
    ("sqrt", f64::sqrt),
    ("exp", f64::exp),
    ("ln", f64::ln),
    ("log2", f64::log2),
    ("log10", f64::log10),
    ("floor", f64::floor),
    ("ceil", f64::ceil),
];

fn number(context: &Context, index: usize) -> Result<Option<f64>> {
    context.get(index).map_err(|_| {
        Error::UserFunctionError("a mathematical function was given text; it takes numbers".into())
    })
}

/// It interpolates between the two nearest values. With one argument it is the median.
struct Percentile;

impl Aggregate<(Vec<f64>, f64), Option<f64>> for Percentile {
    fn init(&self, context: &mut Context) -> Result<(Vec<f64>, f64)> {
        match if context.len() > 1 { context.get(1)? } else { 50.0 } {
            percent @ 0.0..=100.0 => Ok((Vec::new(), percent)),
            _ => Err(Error::UserFunctionError("a percentile is from 0 to 100".into())),
        }
    }

    fn step(&self, context: &mut Context, (values, _): &mut (Vec<f64>, f64)) -> Result<()> {
        if values.len() == MAX_VALUES {
            return Err(Error::UserFunctionError(
                "a percentile takes at most 100 million values; select fewer".into(),
            ));
        }
        number(context, 0).map(|value| values.extend(value))
    }

    fn finalize(&self, _: &mut Context, all: Option<(Vec<f64>, f64)>) -> Result<Option<f64>> {
        Ok(all.filter(|it| !it.0.is_empty()).map(|(mut values, percent)| {
            let place = (values.len() - 1) as f64 * percent / 100.0;
            let (_, &mut low, above) =
                values.select_nth_unstable_by(place as usize, f64::total_cmp);
            low + (above.iter().copied().reduce(f64::min).unwrap_or(low) - low) * place.fract()
        }))
    }
}

/// Of a sample. Its state is the count, the mean, and the sum of squared differences from that.
struct Deviation;

impl Aggregate<[f64; 3], Option<f64>> for Deviation {
    fn init(&self, _: &mut Context) -> Result<[f64; 3]> {
        Ok([0.0; 3])
    }

    fn step(&self, context: &mut Context, [count, mean, squares]: &mut [f64; 3]) -> Result<()> {
        if let Some(value) = number(context, 0)? {
            let difference = value - *mean;
            *count += 1.0;
            *mean += difference / *count;
            *squares += difference * (value - *mean);
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context, sums: Option<[f64; 3]>) -> Result<Option<f64>> {
        Ok(sums
            .filter(|it| it[0] > 1.0)
            .map(|[count, _, squares]| (squares / (count - 1.0)).sqrt()))
    }
}

pub fn add(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;

    for (name, function) in PLAIN {
        connection.create_scalar_function(name, 1, flags, move |it| {
            Ok(number(it, 0)?.map(function).filter(|it| it.is_finite()))
        })?;
    }
    connection.create_scalar_function("pow", 2, flags, move |it| {
        Ok(number(it, 0)?.zip(number(it, 1)?).map(|(base, power)| base.powf(power)))
    })?;
    connection.create_aggregate_function("median", 1, flags, Percentile)?;
    connection.create_aggregate_function("percentile", 2, flags, Percentile)?;
    connection.create_aggregate_function("stddev", 1, flags, Deviation)
}
