//! Results become text, JSON or a diff. Nothing is decided here.

pub mod pages;
pub mod plan_text;
pub mod profile_text;
pub mod terminal;
pub mod verify_text;

use crate::plan::Plan;

pub fn json(result: &impl serde::Serialize) -> String {
    // JSON escapes only the first 32 control characters; the others could still drive a terminal.
    let escape = |character: char| {
        if character != '\n' && crate::syntax::literal::is_invisible(character) {
            format!("\\u{:04x}", u32::from(character))
        } else {
            character.into()
        }
    };
    serde_json::to_string(result).unwrap_or_default().chars().map(escape).chain(["\n".to_string()]).collect()
}

/// The edits and settings as a unified diff; empty if nothing changes.
pub fn diff(plan: &Plan) -> String {
    let (before, after) =
        (plan.original_sql.as_deref().unwrap_or_default(), plan.script.as_deref().unwrap_or_default());
    similar::TextDiff::from_lines(before, after).unified_diff().header(&plan.file, &plan.file).to_string()
}
