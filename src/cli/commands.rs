//! Runs one command and prints its result.

use std::sync::Arc;

use super::arguments::*;
use super::environment::{Environment, mask, read_sql};
use super::progress::while_showing;
use super::{Status, output};
use crate::engine::Progress;
use crate::error::{Error, Result, suggestion};
use crate::plan::{self, Plan, join_query, profile};
use crate::report::{self, pages};
use crate::syntax::Source;

pub fn run(arguments: &Arguments) -> Result<Status> {
    let progress = Arc::new(Progress::default());
    match &arguments.command {
        Command::Plan(arguments) => plan_file(arguments, &progress),
        Command::Join(arguments) => join(arguments, &progress),
        Command::Profile(arguments) => profile(arguments, &progress),
        Command::Verify(arguments) => verify(arguments, &progress),
        Command::Explain { name } => explain(name.as_deref()),
    }
}

fn planned(source: &Source, environment: &Environment, advice: &AdviceArguments) -> Result<Plan> {
    if advice.mask_keys && matches!(advice.format, PlanFormat::Sql | PlanFormat::Diff) {
        return Err(Error::request(
            "the SQL holds key values, so it cannot be printed with --mask-keys",
            "drop one of the two",
        ));
    }
    let options = plan::Options {
        forced: advice.remedy,
        keep_settings: advice.no_settings,
        diagnose_only: false,
        mask: mask(advice.mask_keys),
    };
    let plan = while_showing(&environment.engine.progress, || {
        plan::plan(source, &environment.engine, &environment.settings, &options)
    });
    let plan = plan.map_err(|error| if advice.mask_keys { error.without_sql() } else { error })?;
    environment.check_scales().map(|()| plan)
}

fn print_plan(plan: &Plan, format: PlanFormat) -> Result<Status> {
    match format {
        PlanFormat::Text => output::styled(&report::plan_text::render(plan, output::width()))?,
        PlanFormat::Json => output::exact(&report::json(plan))?,
        PlanFormat::Sql => output::exact(plan.script.as_deref().unwrap_or_default())?,
        PlanFormat::Diff => output::exact(&report::diff(plan))?,
    }
    if matches!(format, PlanFormat::Sql | PlanFormat::Diff) {
        output::note(&plan.verdict);
    }
    Ok(Status::Done)
}

fn plan_file(arguments: &PlanArguments, progress: &Arc<Progress>) -> Result<Status> {
    if arguments.write && (arguments.query.as_os_str() == "-" || arguments.advice.mask_keys) {
        return Err(Error::request(
            "--write needs a file, and writes key values into it",
            "name a file, and drop --mask-keys",
        ));
    }
    let environment = Environment::new(&arguments.tables, &arguments.common, progress)?;
    let source = read_sql(&arguments.query, &environment.variables)?;
    let plan = planned(&source, &environment, &arguments.advice)?;
    if let Some(script) = plan.script.as_ref().filter(|script| arguments.write && **script != source.written) {
        if read_sql(&arguments.query, &environment.variables)?.written != source.written {
            return Err(Error::file(&arguments.query, "it was changed while it was being planned", "run again"));
        }
        output::write_file(&arguments.query, script)?;
        output::note(&format!("wrote {}", arguments.query.display()));
    }
    print_plan(&plan, arguments.advice.format)
}

fn join(arguments: &JoinArguments, progress: &Arc<Progress>) -> Result<Status> {
    let environment = Environment::new(&TableArguments::default(), &arguments.common, progress)?;
    let source = join_query::of_paths(
        [&arguments.left, &arguments.right],
        &arguments.shape.on,
        arguments.shape.how,
        &environment.engine,
    )?;
    let plan = planned(&source, &environment, &arguments.advice)?;
    print_plan(&plan, arguments.advice.format)?;
    if arguments.advice.format == PlanFormat::Text
        && !plan.rewritten
        && plan.settings.is_empty()
        && plan.submit_settings.is_empty()
    {
        output::exact(&plan.sql.map(|sql| format!("\n{sql}")).unwrap_or_default())?;
    }
    Ok(Status::Done)
}

fn profile(arguments: &ProfileArguments, progress: &Arc<Progress>) -> Result<Status> {
    let mut environment = Environment::new(&TableArguments::default(), &arguments.common, progress)?;
    // There is one table, so whatever name a scale gives can only mean it.
    environment.engine.options.scales.iter_mut().for_each(|(name, _)| name.clear());
    let request = profile::Request {
        location: &arguments.path,
        keys: &arguments.key,
        filter: arguments.filter.as_deref(),
        top: arguments.top as usize,
        mask: mask(arguments.mask_keys),
    };
    let profile = while_showing(progress, || profile::profile(&request, &environment.engine, &environment.settings))?;
    match arguments.format {
        PlainFormat::Text => output::styled(&report::profile_text::render(&profile, output::width()))?,
        PlainFormat::Json => output::exact(&report::json(&profile))?,
    }
    Ok(Status::Done)
}

fn verify(arguments: &VerifyArguments, progress: &Arc<Progress>) -> Result<Status> {
    let Environment { engine, settings, .. } = &Environment::new(&arguments.tables, &arguments.common, progress)?;
    if engine.options.sample.is_some() || !engine.options.scales.is_empty() {
        return Err(Error::request(
            "verify compares the rows in the files, not estimates",
            "drop --sample, --scale and --rows; --subset compares a part",
        ));
    }
    let variables = arguments.tables.var.iter().cloned().collect();
    let compare = || {
        let sources = [read_sql(&arguments.original, &variables)?, read_sql(&arguments.rewritten, &variables)?];
        while_showing(progress, || {
            crate::verify::verify(sources.each_ref(), engine, settings, arguments.subset, &mask(arguments.mask_keys))
        })
    };
    let comparison = compare().map_err(|error| if arguments.mask_keys { error.without_sql() } else { error })?;
    match arguments.format {
        PlainFormat::Text => output::styled(&report::verify_text::render(&comparison, output::width()))?,
        PlainFormat::Json => output::exact(&report::json(&comparison))?,
    }
    Ok(if comparison.same { Status::Done } else { Status::Problem })
}

fn explain(name: Option<&str>) -> Result<Status> {
    let names = |pages: &[(&'static str, &str)]| pages.iter().map(|(name, _)| *name).collect::<Vec<_>>();
    let [remedies, findings] = [pages::REMEDY_PAGES, pages::FINDING_PAGES].map(names);
    let Some(name) = name else {
        return output::exact(&format!(
            "Remedies:\n  {}\n\nFindings:\n  {}\n",
            remedies.join("\n  "),
            findings.join("\n  ")
        ))
        .map(|()| Status::Done);
    };
    let page =
        pages::REMEDY_PAGES.iter().chain(pages::FINDING_PAGES).find(|(known, _)| known.eq_ignore_ascii_case(name));
    let (_, page) = page.ok_or_else(|| {
        Error::request(
            format!("no remedy or finding is called `{name}`"),
            suggestion(name, &[remedies, findings].concat()),
        )
    })?;
    output::exact(page).map(|()| Status::Done)
}
