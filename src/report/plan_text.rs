//! A plan, for a terminal: the verdict, the shuffles that matter, the findings and the SQL.

use super::terminal::*;
use crate::plan::Plan;
use crate::plan::keys::equation;
use crate::plan::report::{Finding, HotKey, Severity, Shuffle, Tasks};
use crate::query::certainty::Accuracy;
use crate::units::{bytes, number, percent, plural};

const LISTED_KEYS: usize = 5;

/// The shuffles that deserve a section, worst first, and the healthy ones.
pub fn ranked(plan: &Plan) -> (Vec<&Shuffle>, Vec<&Shuffle>) {
    let is_alone = plan.shuffles.iter().filter(|shuffle| !shuffle.reuses_shuffle).count() == 1;
    let is_notable = |shuffle: &&Shuffle| {
        let is_hot = shuffle.has_hot_key() && shuffle.hot_keys.iter().any(|hot| hot.share > 0.05);
        shuffle.measured
            && !shuffle.reuses_shuffle
            && (is_alone
                || is_hot
                || shuffle.remedy != "none"
                || shuffle.time_lost > 0.2
                || !shuffle.rejected.is_empty())
    };
    let (mut notable, healthy): (Vec<_>, Vec<_>) = plan.shuffles.iter().partition(is_notable);
    notable.sort_by(|a, b| b.time_lost.total_cmp(&a.time_lost));
    (notable, healthy.into_iter().filter(|shuffle| shuffle.measured).collect())
}

pub fn heading(shuffle: &Shuffle) -> String {
    let keys =
        if shuffle.key_columns.is_empty() { String::new() } else { format!(" by {}", shuffle.key_columns.join(", ")) };
    format!("Line {}: {}{keys}", shuffle.line, shuffle.title)
}

/// What goes in and comes out, and how sure that is.
pub fn volume(shuffle: &Shuffle) -> String {
    let input = shuffle.rows.map(|rows| {
        format!(
            "It reads {} rows ({}) in {}.",
            count(rows),
            bytes(shuffle.partition_bytes.iter().sum()),
            plural(shuffle.partition_rows.len(), "partition")
        )
    });
    let broadcast = shuffle.broadcast.then(|| "Spark broadcasts one side, so nothing is shuffled.".to_string());
    let output = shuffle.output_rows.map(|rows| format!("It puts out {} rows.", count(rows)));
    let doubt = shuffle.reason.as_ref().map(|reason| {
        format!(
            "This is {}: {reason}.",
            if shuffle.accuracy == Some(Accuracy::UpperBound) { "an upper bound" } else { "an estimate" }
        )
    });
    let buckets = shuffle.bucketed.then(|| "A bucketed table is read bucket by bucket, and not shuffled.".to_string());
    [input, buckets, broadcast, output, shuffle.key_origin.clone(), doubt]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn healthy_line(healthy: &[&Shuffle], has_others: bool) -> Option<String> {
    let lines: std::collections::BTreeSet<usize> = healthy.iter().map(|shuffle| shuffle.line).collect();
    let lines: Vec<String> = lines.iter().map(usize::to_string).collect();
    let (what, verb) = (
        plural(healthy.len(), if has_others { "other operation" } else { "operation" }),
        if healthy.len() == 1 { "is" } else { "are" },
    );
    (!healthy.is_empty()).then(|| {
        format!("{what} {verb} healthy (line{} {}).", if lines.len() == 1 { "" } else { "s" }, lines.join(", "))
    })
}

pub fn render(plan: &Plan, width: usize) -> String {
    let mut page = Page::new(width);
    page.paragraph(0, STRONG, &plan.verdict);
    let (notable, healthy) = ranked(plan);
    notable.iter().for_each(|shuffle| section(&mut page, shuffle));
    if let Some(line) = healthy_line(&healthy, !notable.is_empty()) {
        page.blank();
        page.paragraph(0, PLAIN, &line);
    }
    // A straggler's section has just said all that its finding would.
    let findings: Vec<&Finding> = plan.findings.iter().filter(|finding| finding.name != "straggler").collect();
    if !findings.is_empty() {
        page.blank();
        page.paragraph(0, STRONG, "Findings");
        findings.iter().for_each(|found| finding(&mut page, found, &format!("line {}", found.line)));
    }
    for note in &plan.notes {
        page.blank();
        page.paragraph(0, DOUBTFUL, note);
    }
    if !plan.assumed.is_empty() {
        page.blank();
        let assumed: Vec<String> = plan.assumed.iter().map(|(key, value)| format!("{key}={value}")).collect();
        page.paragraph(0, FAINT, &format!("Assumed (set yours with --conf and --spark): {}", assumed.join(", ")));
    }
    if plan.rewritten || !plan.settings.is_empty() || !plan.submit_settings.is_empty() {
        page.blank();
        page.paragraph(0, STRONG, "Run this instead");
        page.blank();
        let settings = || {
            plan.settings
                .iter()
                .chain(&plan.submit_settings)
                .map(|(key, value)| format!("--conf {key}={value}\n"))
                .collect::<String>()
        };
        page.text += &safe_lines(&plan.script.clone().unwrap_or_else(|| {
            settings()
                + if plan.rewritten {
                    "The rewritten SQL holds key values, so it is not shown while keys are masked."
                } else {
                    ""
                }
        }));
    }
    page.text
}

pub fn finding(page: &mut Page, finding: &Finding, place: &str) {
    let style = match finding.severity {
        Severity::Error => BAD,
        Severity::Warning => DOUBTFUL,
        Severity::Note => FAINT,
    };
    let fixed = if finding.fixed { " (the advice removes this)" } else { "" };
    page.item(
        2,
        style,
        &format!("{}: ", finding.severity.name()),
        STRONG,
        &format!("{}, {place}{fixed}", finding.name),
    );
    page.paragraph(4, PLAIN, &finding.message);
}

fn section(page: &mut Page, shuffle: &Shuffle) {
    page.blank();
    page.paragraph(0, STRONG, &heading(shuffle));
    page.paragraph(2, PLAIN, &volume(shuffle));
    hot_keys(page, shuffle);
    if let Some(tasks) = shuffle.tasks.as_ref().filter(|_| !shuffle.broadcast) {
        page.blank();
        page.paragraph(2, PLAIN, "Rows that a task reads and puts out, with Spark's adaptive execution (AQE):");
        let bars = |when: &str, tasks: &Tasks, style| {
            let bar = |which: &str, amount: f64| Bar {
                label: format!("{when}{which}"),
                amount,
                figures: vec![number(amount)],
                style,
            };
            [
                bar(&format!("largest of {}", number(tasks.count as f64)), tasks.largest_work),
                bar("median", tasks.median_work),
            ]
            .into_iter()
            .take(tasks.count)
        };
        let after = shuffle.tasks_after.as_ref().filter(|_| shuffle.remedy != "none");
        let before = bars(
            if after.is_some() { "now:   " } else { "" },
            tasks,
            if shuffle.time_lost > 0.3 { BAD } else { PLAIN },
        );
        page.bars(
            4,
            &before.chain(after.into_iter().flat_map(|after| bars("after: ", after, GOOD))).collect::<Vec<_>>(),
        );
    }
    if let Some(aqe) = &shuffle.aqe {
        page.blank();
        page.paragraph(2, PLAIN, &aqe.explanation);
    }
    if shuffle.remedy != "none" || !shuffle.rejected.is_empty() {
        page.blank();
        page.item(
            2,
            GOOD,
            "Remedy: ",
            PLAIN,
            &shuffle
                .remedy_summary
                .as_ref()
                .map_or("none.".into(), |summary| format!("{}: {summary}.", shuffle.remedy)),
        );
        shuffle.rejected.iter().for_each(|rejection| {
            page.item(4, FAINT, &format!("not {}: ", rejection.remedy), FAINT, &rejection.reason)
        });
    }
}

fn hot_keys(page: &mut Page, shuffle: &Shuffle) {
    let listed: Vec<&HotKey> =
        shuffle.hot_keys.iter().filter(|hot| !hot.key.values.is_empty()).take(LISTED_KEYS).collect();
    if listed.is_empty() {
        return;
    }
    let explodes = listed.iter().any(|hot| hot.output_rows.is_some_and(|output| output.value > 10.0 * hot.rows.value));
    let about = |rows: crate::count::Count| {
        if rows.is_exact() { number(rows.value) } else { format!("~{}", number(rows.value)) }
    };
    let bar = |hot: &&HotKey| {
        let (amount, figures) = match (hot.sides, hot.output_rows) {
            (Some([left, right]), Some(output)) if explodes => {
                (output.value, vec![format!("{} x {}", about(left), about(right)), about(output)])
            }
            _ => (hot.rows.value, vec![about(hot.rows), percent(hot.share)]),
        };
        // The heading has the columns, so a long name gives way to the value.
        let label = Some(equation(&shuffle.key_columns, &hot.key))
            .filter(|label| label.len() <= 26)
            .unwrap_or_else(|| hot.key.label.clone());
        Bar { label, amount, figures, style: PLAIN }
    };
    page.blank();
    page.paragraph(
        2,
        PLAIN,
        if explodes {
            "Hot keys, with their rows on the left and right, and the rows they make:"
        } else {
            "Hot keys, with their rows:"
        },
    );
    page.bars(4, &listed.iter().map(bar).collect::<Vec<_>>());
    if shuffle.hot_keys.len() > LISTED_KEYS {
        page.paragraph(4, FAINT, &format!("and {} more", shuffle.hot_keys.len() - LISTED_KEYS));
    }
}
