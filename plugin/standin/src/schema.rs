//! Checks an answer against the checked-in schema, and more strictly than a validator would: a field that the schema
//! does not name is a fault too. It knows only the keywords that the generator writes, and refuses any other.

use std::sync::LazyLock;

use serde_json::Value;

pub const TEXT: &str = include_str!("../../../docs/kubectl.schema.json");

static SCHEMA: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(TEXT).unwrap_or_default());

/// `line` is the command line that printed it.
pub fn check(line: &str, answer: &Value) -> Result<(), String> {
    let commands = &SCHEMA["properties"];
    let name = match line.split(' ').find(|word| commands.get(word).is_some()) {
        _ if answer.get("error").is_some() => "error",
        Some("exits") if line.contains("--summary") => "exits_summary",
        name => name.ok_or(format!("the schema has no command of `{line}`"))?,
    };
    conform(&commands[name], answer, name)
}

fn conform(schema: &Value, value: &Value, path: &str) -> Result<(), String> {
    let Some(keywords) = schema.as_object() else {
        return if *schema == true { Ok(()) } else { Err(format!("{path} is not in the schema")) };
    };
    for (keyword, rule) in keywords {
        let rules = || rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice).iter();
        let items = || value.as_array().into_iter().flatten();
        let mut fields = value.as_object().into_iter().flatten();
        let holds = match keyword.as_str() {
            "description" | "default" | "format" | "minItems" | "maxItems" | "uniqueItems" | "minimum" | "maximum" => {
                true
            }
            "type" => rules().any(|name| is_a(value, name)),
            "enum" | "const" => rules().any(|word| word == value),
            "required" => rules().filter_map(Value::as_str).all(|name| !value.is_object() || value.get(name).is_some()),
            "$ref" => {
                let target = rule.as_str().and_then(|target| SCHEMA.pointer(target.trim_start_matches('#')));
                conform(target.unwrap_or(&Value::Null), value, path).map(|()| true)?
            }
            "items" => items().try_for_each(|item| conform(rule, item, &format!("{path}[]"))).map(|()| true)?,
            "prefixItems" => {
                items().zip(rules()).try_for_each(|(item, rule)| conform(rule, item, path)).map(|()| true)?
            }
            "properties" => fields
                .try_for_each(|(name, field)| conform(&rule[name], field, &format!("{path}.{name}")))
                .map(|()| true)?,
            "additionalProperties" if keywords.contains_key("properties") => true,
            "additionalProperties" => fields.try_for_each(|(_, field)| conform(rule, field, path)).map(|()| true)?,
            "anyOf" | "oneOf" => {
                let faults: Vec<_> = rules().filter_map(|rule| conform(rule, value, path).err()).collect();
                (faults.len() < rules().len()).then_some(true).ok_or(faults.join("; or "))?
            }
            _ => return Err(format!("the keyword {keyword} is not known")),
        };
        if !holds {
            return Err(format!("{path} fails {keyword} {rule}"));
        }
    }
    Ok(())
}

fn is_a(value: &Value, name: &Value) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}
