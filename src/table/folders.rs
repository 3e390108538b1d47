//! Turns `name=value` folders into columns, with the types that Spark infers for them.

use percent_encoding::percent_decode_str;

use super::listing::Listed;
use crate::error::{Error, Result};
use crate::spark::types::same_name;
use crate::spark::{DataType, Field, Settings, Value, cast};

const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// The columns, and each file's values for them.
pub fn columns(files: &[Listed]) -> Result<(Vec<Field>, Vec<Vec<Value>>)> {
    let names = |file: &Listed| file.folders.iter().map(|(name, _)| percent_decode_str(name).decode_utf8_lossy().into_owned()).collect::<Vec<_>>();
    let expected = names(&files[0]);
    if let Some(odd) = files.iter().find(|file| file.folders.len() != expected.len() || names(file).iter().zip(&expected).any(|(a, b)| !same_name(a, b))) {
        let problem = format!("its folders give the columns [{}], but those of {} give [{}]", names(odd).join(", "), files[0].path.display(), expected.join(", "));
        return Err(Error::file(&odd.path, problem, "move it, or choose one layout with a glob"));
    }
    let (mut fields, mut values) = (Vec::new(), vec![Vec::new(); files.len()]);
    for (at, name) in expected.into_iter().enumerate() {
        let text = |file: &Listed| Some(&file.folders[at].1).filter(|text| *text != NULL_FOLDER).map(|text| Value::Bytes(percent_decode_str(text).collect())).into();
        let (data_type, typed) = infer(files.iter().map(text).collect());
        fields.push(Field::new(name, data_type));
        values.iter_mut().zip(typed).for_each(|(row, value)| row.push(value));
    }
    Ok((fields, values))
}

/// The first type that reads every value.
fn infer(texts: Vec<Value>) -> (DataType, Vec<Value>) {
    let rules = Settings::default().rules();
    let has_shape = |text: &str, data_type: &DataType| match data_type {
        DataType::Date => text.len() == 10,
        DataType::Timestamp => text.len() >= 19 && text.as_bytes()[10] == b' ',
        DataType::Decimal(..) => !text.contains('.'),
        _ => text == text.trim() && !text.to_lowercase().ends_with(['f', 'n']),
    };
    let read_as = |data_type: DataType| {
        let read = |text: &Value| cast::cast(text, &DataType::String, &data_type, rules).ok().filter(|_| text.is_null() || has_shape(&text.str(), &data_type));
        texts.iter().map(read).collect::<Option<Vec<_>>>().map(|values| (data_type, values))
    };
    let candidates = [DataType::Int, DataType::BigInt, DataType::Decimal(38, 0), DataType::Double, DataType::Date, DataType::Timestamp];
    let inferred = candidates.into_iter().find_map(read_as).filter(|_| !texts.iter().all(Value::is_null));
    inferred.unwrap_or((DataType::String, texts))
}
