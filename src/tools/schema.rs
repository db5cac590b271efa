//! Argument schemas in the plain subset that every provider accepts.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.with_transform(RecursiveTransform(simplify)).into_generator().into_root_schema_for::<T>().to_value()
}

/// Type lists are refused by some providers; the other keywords would only cost tokens.
fn simplify(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| !["title", "format", "minimum", "maximum", "default"].contains(&keyword.as_str()));
    if let Some(kind) = keywords.get_mut("type").filter(|kind| kind.is_array()) {
        *kind = kind[0].take();
    }
}

/// A whole number beyond 64 bits has been read as the nearest float.
fn has_lost_digits(value: &Value) -> bool {
    value.is_f64() && value.as_f64().is_some_and(|number| number.abs() >= 2f64.powi(53))
}

/// Reads `"5"`, `5.0` and `"true"` as the number or boolean that the schema asks for, and `5` as a string.
/// Returns whether it changed the value's type.
pub fn coerce(value: &mut Value, schema: &Value) -> bool {
    let given = std::mem::discriminant(value);
    if schema["type"] == "string" && value.is_number() && !has_lost_digits(value) {
        *value = value.to_string().into();
    }
    let kind = schema["type"].as_str().unwrap_or("string");
    if let Some(meant) = value
        .as_str()
        .filter(|_| kind != "string")
        .and_then(|text| text.parse().or_else(|_| text.to_ascii_lowercase().parse()).ok())
        .filter(|meant| kind != "integer" || !has_lost_digits(meant))
    {
        *value = meant;
    }
    if let Some(whole) = value
        .as_f64()
        .filter(|number| kind == "integer" && value.is_f64() && number.fract() == 0.0 && !has_lost_digits(value))
    {
        *value = (whole as i64).into();
    }
    given != std::mem::discriminant(value)
}
