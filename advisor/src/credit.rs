//! Credits each candidate with the task time that it would save of each block that it answers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use precast_features::{Operators, Statistics, Template, Trust, Usage};
use precast_model::Model;
use precast_plan::{Answer, InputId, Matcher, Site};

use crate::pricing::Priced;

/// The rewriter's own cost check turns down a smaller gain than this share of the block's time.
const LEAST_GAIN: f64 = 0.1;

/// One block of one sampled run: the unit that only one view can be credited for.
struct Slot<'a> {
    site: &'a Site,
    template: usize,
    run: usize,
    /// Where its run's first slot stands, which a site's parent is counted from.
    first: usize,
    operators: Operators,
    /// The block's time by its operators, and the factor that makes that its mean over the horizon.
    task_ms: f64,
    weight: f64,
}

pub(crate) struct Credit {
    /// By slot.
    pub savings: Vec<(usize, f64)>,
    pub executions: usize,
    /// It serves a template that recurs, or several that ran once.
    pub recurs: bool,
}

pub(crate) struct Ledger<'a> {
    templates: &'a [Template],
    model: &'a Model,
    statistics: &'a Statistics,
    /// `None` takes every constant to stay.
    trust: Option<Trust>,
    slots: Vec<Slot<'a>>,
    /// One matcher for each distinct block, with the slots that hold that block.
    matchers: Vec<(Matcher<'a>, Vec<usize>)>,
    /// The matchers that read each source.
    readers: HashMap<u64, Vec<usize>>,
}

impl<'a> Ledger<'a> {
    pub fn new(
        templates: &'a [Template],
        usage: &Usage,
        statistics: &'a Statistics,
        model: &'a Model,
        trust: Option<Trust>,
    ) -> Ledger<'a> {
        let mut slots: Vec<Slot> = Vec::new();
        for (index, template) in templates.iter().enumerate() {
            for (position, run) in template.runs.iter().enumerate() {
                let first = slots.len();
                for site in &run.sites {
                    let operators = Operators::of(site, statistics);
                    let time = |change: &precast_model::Change| {
                        change.measured_ms.or(change.before.map(|work| model.task_ms(work)))
                    };
                    let task_ms = operators.all().filter_map(time).sum();
                    slots.push(Slot { site, template: index, run: position, first, operators, task_ms, weight: 0.0 });
                }
                let run_slots = &mut slots[first..];
                let predicted: f64 = run_slots.iter().map(|slot| slot.task_ms).sum();
                let by_operator = run.sites.iter().any(|site| site.block.task_ms > 0.0);
                for slot in run_slots {
                    let mean = usage
                        .get(&(template.fingerprint, slot.site.block.fingerprints.template))
                        .and_then(|block| block.task_ms);
                    let scale = match mean {
                        // A block that took no time read another's shuffle.
                        _ if by_operator && slot.site.block.task_ms == 0.0 => 0.0,
                        Some(mean) if slot.task_ms > 0.0 => mean / slot.task_ms,
                        None if !by_operator && !run.rewritten && run.task_ms > 0.0 => run.task_ms / predicted,
                        _ => 1.0,
                    };
                    slot.weight = scale * template.frequency / template.runs.len() as f64;
                }
            }
        }
        // Input ids differ from one reading of a block to the next, so they are part of the key.
        let mut distinct: BTreeMap<(u64, Vec<InputId>), Vec<usize>> = BTreeMap::new();
        for (index, slot) in slots.iter().enumerate() {
            let block = &slot.site.block;
            distinct
                .entry((block.fingerprints.exact, block.inputs.iter().map(|input| input.id).collect()))
                .or_default()
                .push(index);
        }
        let mut readers: HashMap<u64, Vec<usize>> = HashMap::new();
        let mut matchers = Vec::new();
        for holders in distinct.into_values() {
            let block = &slots[holders[0]].site.block;
            for source in block.inputs.iter().map(|input| input.source.identity()).collect::<BTreeSet<_>>() {
                readers.entry(source).or_default().push(matchers.len());
            }
            matchers.push((Matcher::new(block), holders));
        }
        Ledger { templates, model, statistics, trust, slots, matchers, readers }
    }

    pub fn credit(&self, view: &Priced) -> Credit {
        let block = &view.candidate.block;
        let readers =
            block.inputs.iter().map(|input| self.readers.get(&input.source.identity()).map_or(&[][..], Vec::as_slice));
        let mut trusts: BTreeMap<usize, f64> = BTreeMap::new();
        let mut savings: BTreeMap<usize, f64> = BTreeMap::new();
        let mut runs = BTreeSet::new();
        for (matcher, holders) in
            readers.min_by_key(|readers| readers.len()).into_iter().flatten().map(|&at| &self.matchers[at])
        {
            let Some(answer) = matcher.answer(block) else { continue };
            for &index in holders {
                let slot = &self.slots[index];
                let template = &self.templates[slot.template];
                let trust = *trusts.entry(slot.template).or_insert_with(|| {
                    self.trust.as_ref().map_or(1.0, |trust| trust.in_view(&view.candidate, template, self.statistics))
                });
                for (saved, ms) in self.savings(index, view, &answer) {
                    let best = savings.entry(saved).or_default();
                    *best = best.max(ms * trust);
                    runs.insert((slot.template, slot.run));
                }
            }
        }
        let share = |&(template, _): &(usize, usize)| {
            self.templates[template].executions as f64 / self.templates[template].runs.len() as f64
        };
        Credit {
            savings: savings.into_iter().collect(),
            executions: runs.iter().map(share).sum::<f64>().round() as usize,
            recurs: runs.len() > 1 || runs.iter().any(|&(template, _)| self.templates[template].recurs()),
        }
    }

    /// The slot's own saving, and all the time of the blocks beneath the inputs that the view covers.
    fn savings(&self, index: usize, view: &Priced, answer: &Answer) -> Vec<(usize, f64)> {
        let slot = &self.slots[index];
        let mut beneath: Vec<usize> = Vec::new();
        for (other, below) in
            self.slots.iter().enumerate().skip(index + 1).take_while(|(_, below)| below.first == slot.first)
        {
            let covered = |(parent, input)| {
                (slot.first + parent == index && answer.covered.contains(&input))
                    || beneath.contains(&(slot.first + parent))
            };
            if below.site.parent.is_some_and(covered) {
                beneath.push(other);
            }
        }
        let whole = |&at: &usize| self.slots[at].task_ms * self.slots[at].weight;
        let own = slot.weight * self.model.saving_ms(&slot.operators.with_view(&view.candidate, view.rows, answer));
        let nested: f64 = beneath.iter().map(whole).sum();
        if own + nested <= LEAST_GAIN * (whole(&index) + nested) {
            return Vec::new();
        }
        // Where reading the view costs more than the slot itself did, the blocks beneath pay for it.
        let kept = if own < 0.0 { (own + nested) / nested } else { 1.0 };
        beneath.iter().map(|at| (*at, whole(at) * kept)).chain([(index, own.max(0.0))]).collect()
    }
}
