//! The Spark types of a Parquet file's columns, and one schema for files that differ.

use std::sync::Arc;

use arrow_schema::{DataType as Arrow, FieldRef, Fields, TimeUnit};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::schema::types::ColumnDescPtr;

use super::DataFile;
use crate::error::{Error, Result};
use crate::spark::cast::is_lossless;
use crate::spark::coercion::wider_type;
use crate::spark::types::same_name;
use crate::spark::{DataType as T, Field, Settings};

type Leaves<'a> = std::slice::Iter<'a, ColumnDescPtr>;

/// Spark's view of the fields. `leaves` are the file's columns, in the same order as the fields' own.
pub fn spark_fields(fields: &Fields, leaves: &mut Leaves<'_>) -> Vec<Field> {
    fields.iter().map(|field| Field::new(field.name(), spark_type(field.data_type(), leaves))).collect()
}

fn spark_type(arrow: &Arrow, leaves: &mut Leaves<'_>) -> T {
    match arrow {
        Arrow::Struct(fields) => return T::Struct(spark_fields(fields, leaves).into()),
        Arrow::List(element) | Arrow::LargeList(element) => {
            return T::array_of(spark_type(element.data_type(), leaves));
        }
        Arrow::Map(entry, _) => {
            let entry = spark_type(entry.data_type(), leaves);
            return T::Map(Arc::new(entry.part(0)), Arc::new(entry.part(1)));
        }
        _ => {}
    }
    let leaf = leaves.next();
    match arrow {
        _ if leaf.is_some_and(|leaf| leaf.physical_type() == Physical::INT96) => T::Timestamp,
        _ if leaf.is_some_and(|leaf| leaf.converted_type() == ConvertedType::ENUM) => T::String,
        Arrow::Null => T::Null,
        Arrow::Boolean => T::Boolean,
        Arrow::Int8 => T::TinyInt,
        Arrow::Int16 | Arrow::UInt8 => T::SmallInt,
        Arrow::Int32 | Arrow::UInt16 => T::Int,
        Arrow::Int64 | Arrow::UInt32 | Arrow::Timestamp(TimeUnit::Nanosecond, _) => T::BigInt,
        Arrow::UInt64 => T::Decimal(20, 0),
        Arrow::Float32 => T::Float,
        Arrow::Float64 => T::Double,
        Arrow::Decimal128(precision, scale @ 0..) | Arrow::Decimal256(precision @ ..=38, scale @ 0..) => {
            T::Decimal(*precision, *scale as u8)
        }
        Arrow::Utf8 | Arrow::LargeUtf8 => T::String,
        Arrow::Binary | Arrow::LargeBinary | Arrow::FixedSizeBinary(_) => T::Binary,
        Arrow::Date32 => T::Date,
        Arrow::Timestamp(_, Some(_)) => T::Timestamp,
        Arrow::Timestamp(_, None) => T::TimestampNtz,
        Arrow::Time32(_) | Arrow::Time64(_) => T::Time,
        _ => T::Unknown,
    }
}

/// The field as it should be decoded: INT96 in microseconds, because nanoseconds end in the year 2262.
pub fn decoded_field(field: &FieldRef, leaves: &mut Leaves<'_>) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::Struct(fields) => Arrow::Struct(fields.iter().map(|inner| decoded_field(inner, leaves)).collect()),
        Arrow::List(element) => Arrow::List(decoded_field(element, leaves)),
        Arrow::Map(entry, sorted) => Arrow::Map(decoded_field(entry, leaves), *sorted),
        plain => match (leaves.next().map(|leaf| leaf.physical_type()), plain) {
            (Some(Physical::INT96), _) => Arrow::Timestamp(TimeUnit::Microsecond, None),
            (_, Arrow::Binary) => Arrow::LargeBinary,
            _ => plain.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// Columns match by name in any letter case and take the widest type. Also returns notes on what Spark would do.
pub fn merge(files: &[&DataFile]) -> Result<(Vec<Field>, Vec<String>)> {
    let (mut merged, mut notes): (Vec<(Field, &DataFile)>, Vec<String>) = (Vec::new(), Vec::new());
    for (at, file) in files.iter().enumerate().filter(|(at, file)| *at == 0 || file.fields() != files[at - 1].fields())
    {
        for (position, field) in file.fields().iter().enumerate() {
            if let Some(twin) = file.fields()[..position].iter().find(|other| same_name(&other.name, &field.name)) {
                return Err(Error::file(
                    &file.path,
                    format!("its columns `{}` and `{}` have one name to Spark", twin.name, field.name),
                    "rename one of them",
                ));
            }
            let Some((known, first)) = merged.iter_mut().find(|(known, _)| same_name(&known.name, &field.name)) else {
                merged.push((field.clone(), file));
                notes.extend((at > 0).then(|| missing_note(field)));
                continue;
            };
            let conflict = || {
                format!(
                    "its column `{}` is {}, but in {} it is {}",
                    field.name,
                    field.data_type,
                    first.path.display(),
                    known.data_type
                )
            };
            let widest = widest(&known.data_type, &field.data_type).ok_or_else(|| {
                Error::file(&file.path, conflict(), "rewrite one of them, or choose the others with a glob")
            })?;
            if known.data_type != field.data_type {
                notes.push(format!("The files differ in the type of `{}`, so it is read as {widest}. Spark needs that type declared, and before 4.0 it refuses most such mixtures.", known.name));
            }
            known.data_type = widest;
        }
        notes.extend(
            merged
                .iter()
                .filter(|(known, _)| !file.fields().iter().any(|field| same_name(&field.name, &known.name)))
                .map(|(known, _)| missing_note(known)),
        );
    }
    notes.extend(files[0].nanosecond_columns().map(|name| format!("`{name}` holds nanoseconds, which Spark reads only with spark.sql.legacy.parquet.nanosAsLong, as BIGINT; so do we.")));
    Ok((merged.into_iter().map(|(field, _)| field).collect(), crate::query::column::unique(notes)))
}

fn missing_note(field: &Field) -> String {
    format!(
        "Some files lack the column `{}`, which is NULL for their rows. Spark sees it only with a declared or merged schema.",
        field.name
    )
}

fn widest(a: &T, b: &T) -> Option<T> {
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (T::Array(a), T::Array(b)) => widest(a, b).map(T::array_of),
        (T::Map(a, x), T::Map(b, y)) => Some(T::Map(widest(a, b)?.into(), widest(x, y)?.into())),
        (T::Struct(a), T::Struct(b)) => {
            let mut fields = a.to_vec();
            for field in b.iter() {
                match fields.iter_mut().find(|known| same_name(&known.name, &field.name)) {
                    Some(known) => known.data_type = widest(&known.data_type, &field.data_type)?,
                    None => fields.push(field.clone()),
                }
            }
            Some(T::Struct(fields.into()))
        }
        (T::Timestamp, T::TimestampNtz) | (T::TimestampNtz, T::Timestamp) => Some(T::Timestamp),
        _ => wider_type(a, b, Settings::default().rules()).filter(|wide| is_lossless(a, wide) && is_lossless(b, wide)),
    }
}
