//! The blocks by which SYNC proves, and then times, that a view serves its queries.

use precast_features::{Run, Template};
use precast_plan::{Block, Matcher};

use crate::advice::Witness;
use crate::credit::{Ledger, Scored, TemplateCredit};
use crate::track_record::template_name;

/// Each costs SYNC a run of its block.
const MOST_WITNESSES: usize = 3;

/// One for each of the templates that the view saves most of, from the newest run that it answers.
pub(crate) fn of((view, credit): &Scored, templates: &[Template], ledger: &Ledger) -> Vec<Witness> {
    let witness = |part: &TemplateCredit| {
        let ran = ledger.block_of(part.slot);
        let block = if view.candidate.block.top.is_some() { ran.clone() } else { ran.runnable() };
        // What had no SQL form may have been what made it match.
        let answer = |form: &Block| Matcher::new(form).answer(&view.candidate.block);
        let covered = answer(&block).or_else(|| answer(&block.lifted()?))?.covered;
        let others = ran.inputs.iter().filter(|input| !covered.contains(&input.id));
        let others_ms: f64 = others.flat_map(|input| input.source.blocks()).map(|nested| task_ms(nested)).sum();
        Some(Witness {
            template: template_name(templates[part.template].fingerprint),
            sql: block.to_sql().ok()?,
            runs: part.executions.round() as usize,
            plain_cpu_ms: logged_cpu_ms(ran, &templates[part.template]),
            untimed: others_ms > task_ms(ran) / 2.0,
        })
    };
    credit.templates.iter().filter_map(witness).take(MOST_WITNESSES).collect()
}

/// With that of the blocks beneath it.
fn task_ms(block: &Block) -> f64 {
    block.descendants().iter().map(|own| own.measured.task_ms).sum()
}

/// The lower median of the plain runs. Logs split only task time among blocks, so each gets its share of the run's.
fn logged_cpu_ms(block: &Block, template: &Template) -> Option<u64> {
    let in_run = |run: &Run| {
        let twins = run.sites.iter().filter(|site| site.block.fingerprints.template == block.fingerprints.template);
        let times = twins.map(|site| task_ms(&site.block));
        let least = times.filter(|ms| *ms > 0.0).reduce(f64::min)?;
        Some(((least / run.task_ms).min(1.0) * run.cpu_ms?) as u64)
    };
    let mut times: Vec<u64> = template.runs.iter().filter(|run| !run.rewritten).filter_map(in_run).collect();
    times.sort_unstable();
    times.get(times.len().checked_sub(1)? / 2).copied()
}
