//! Turns `name=value` folders into columns, with the types that Spark infers for them.

use percent_encoding::percent_decode_str;

use super::listing::Listed;
use crate::error::{Error, Result};
use crate::spark::coercion::wider_type;
use crate::spark::types::same_name;
use crate::spark::{DataType, Field, Settings, Value, cast, datetime, decimal};

const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// The columns, and each file's values for them.
pub fn columns(files: &[Listed]) -> Result<(Vec<Field>, Vec<Vec<Value>>)> {
    let names = |file: &Listed| {
        file.folders
            .iter()
            .map(|(name, _)| percent_decode_str(name).decode_utf8_lossy().into_owned())
            .collect::<Vec<_>>()
    };
    let expected = names(&files[0]);
    if let Some(odd) = files.iter().find(|file| {
        file.folders.len() != expected.len() || names(file).iter().zip(&expected).any(|(a, b)| !same_name(a, b))
    }) {
        let problem = format!(
            "its folders give the columns [{}], but those of {} give [{}]",
            names(odd).join(", "),
            files[0].path.display(),
            expected.join(", ")
        );
        return Err(Error::file(&odd.path, problem, "move it, or choose one layout with a glob"));
    }
    let (mut fields, mut values) = (Vec::new(), vec![Vec::new(); files.len()]);
    for (at, name) in expected.into_iter().enumerate() {
        let text = |file: &Listed| {
            Some(&file.folders[at].1)
                .filter(|text| *text != NULL_FOLDER)
                .map(|text| Value::Bytes(percent_decode_str(text).collect()))
                .into()
        };
        let (data_type, typed) = infer(files.iter().map(text).collect());
        fields.push(Field::new(name, data_type));
        values.iter_mut().zip(typed).for_each(|(row, value)| row.push(value));
    }
    Ok((fields, values))
}

/// Spark finds a type for each value, and then one that holds them all; failing that, they are text.
fn infer(texts: Vec<Value>) -> (DataType, Vec<Value>) {
    let rules = Settings::default().rules().with_ansi(false);
    let widen = |widest: DataType, next: DataType| match (&widest, &next) {
        (DataType::Double, DataType::BigInt | DataType::Decimal(..))
        | (DataType::BigInt | DataType::Decimal(..), DataType::Double) => DataType::String,
        _ => wider_type(&widest, &next, rules).unwrap_or(DataType::String),
    };
    let widest = texts.iter().filter(|text| !text.is_null()).map(own_type).reduce(widen).unwrap_or(DataType::String);
    let read = |text: &Value| cast::cast(text, &DataType::String, &widest, rules).unwrap_or_default();
    let values = texts.iter().map(read).collect();
    (widest, values)
}

fn own_type(value: &Value) -> DataType {
    let text = value.str();
    let whole = decimal::parse(&text, 0).filter(|_| {
        !text.contains(['.', '-']) || text.strip_prefix('-').is_some_and(|rest| !rest.contains(['.', '-']))
    });
    let digits = whole
        .map(|number| number.unsigned_abs().to_string().len() as u8)
        .filter(|digits| *digits <= decimal::MAX_PRECISION);
    let is_double = text.parse::<f64>().is_ok()
        && (text.contains(|c: char| c.is_ascii_digit()) || matches!(&*text, "NaN" | "Infinity" | "-Infinity"));
    match digits {
        _ if text.parse::<i32>().is_ok() => DataType::Int,
        _ if text.parse::<i64>().is_ok() => DataType::BigInt,
        Some(digits) => DataType::Decimal(digits, 0),
        _ if is_double => DataType::Double,
        _ if text.len() == 10 && datetime::parse_date(&text).is_some() && !text.contains(' ') => DataType::Date,
        _ if text.len() >= 19 && text.as_bytes()[10] == b' ' && datetime::parse_timestamp(&text).is_some() => {
            DataType::Timestamp
        }
        _ => DataType::String,
    }
}
