//! TD(0) in a group. It is SARSA's update on a table with one column for the values of states, and
//! Expected SARSA's for those of actions.

use super::fixed_policy::FixedPolicy;
use super::{Control, Controls, PolicyValues};
use crate::envs::{Column, WIDTH};
use crate::group::{Chooser, Contexts, GroupAgent, Kind, LaneSet, Layout, Rows, Source, States};
use crate::group::{Steps, Tables};
use crate::schedules::Schedule;
use crate::values::{Masks, Values};

pub type Apply = fn(&mut Controls, &mut Tables, &Steps, &mut Contexts);

pub struct PredictionGroup<'a> {
    /// Its policy is the one whose values are learned.
    settings: Controls,
    /// What that picks from, unless it is uniform.
    rows: Option<Rows<'a>>,
    behavior: Option<(Chooser, Option<Rows<'a>>)>,
    values: Tables<'a>,
    of_actions: bool,
    apply: Apply,
}

fn source<'a>(rows: &'a Option<Rows>) -> Source<'a> {
    rows.as_ref().map_or(Source::Uniform, Source::Table)
}

fn rows_of<'a>(policies: &[&'a FixedPolicy]) -> Option<Rows<'a>> {
    let layout = policies[0].table()?.1;
    Some(Rows::new(policies.iter().filter_map(|policy| Some(policy.table()?.0)), layout))
}

impl<V: Values> PolicyValues<V> {
    pub fn kind(&self, alpha: &Schedule) -> Option<Kind> {
        let acting = self.behavior.as_ref().unwrap_or(&self.policy);
        let mut kind = Kind::new(&acting.rule(), alpha)?;
        kind.policies[1] = self.behavior.as_ref().and(Kind::of_policy(&self.policy.rule()));
        let form = |policy: &FixedPolicy| policy.group_form(self.masks.rows());
        kind.variant = usize::from(self.of_actions) + 2 * form(acting)? + 8 * form(&self.policy)?;
        kind.needs_fixed_masks = self.of_actions || self.behavior.is_some();
        Some(kind)
    }
}

impl<'a> PredictionGroup<'a> {
    /// `updates` are those of states and of actions.
    pub fn new<V: Values>(
        agents: impl Iterator<Item = (&'a mut PolicyValues<V>, Schedule)>,
        masks: &mut Vec<Masks<'a>>,
        updates: [Apply; 2],
    ) -> Self {
        let (mut settings, mut values, mut of_actions) = (Vec::new(), Vec::new(), false);
        let (mut policies, mut behaviors) = (Vec::new(), Vec::new());
        for (task, alpha) in agents {
            settings.push(Control { alpha, gamma: task.gamma, policy: task.policy.rule() });
            of_actions = task.of_actions;
            task.masks.lend(masks);
            values.push(task.values.cells_mut());
            policies.push(&task.policy);
            behaviors.extend(&task.behavior);
        }
        let actions = masks[0].actions();
        let layout = Layout::traced(if of_actions { actions } else { 1 });
        Self {
            settings: Controls::new(&settings, actions),
            rows: rows_of(&policies),
            behavior: (!behaviors.is_empty()).then(|| {
                let rules = behaviors.iter().map(|behavior| behavior.rule());
                (Chooser::new(rules, actions), rows_of(&behaviors))
            }),
            values: Tables::new(values, layout),
            of_actions,
            apply: updates[usize::from(of_actions)],
        }
    }
}

impl GroupAgent for PredictionGroup<'_> {
    fn pick(
        &mut self,
        at: (LaneSet, States),
        cx: &mut Contexts,
        actions: &mut Column<usize>,
    ) -> bool {
        match &mut self.behavior {
            Some((behavior, rows)) => behavior.pick(at, source(rows), cx, actions),
            None => self.settings.policy.pick(at, source(&self.rows), cx, actions),
        }
    }

    fn learn(&mut self, steps: &Steps, cx: &mut Contexts) -> bool {
        let Self { settings, rows, behavior, values, of_actions, apply } = self;
        let Controls { alpha, policy, next_means, .. } = settings;
        let (here, states) = ((cx.lanes, steps.here), steps.here.indices);
        if behavior.is_some() && !policy.find_probabilities(here, source(rows), cx) {
            return false;
        }
        if *of_actions {
            let next = (cx.lanes.without(steps.endings.terminated), steps.next);
            if !policy.find_probabilities(next, source(rows), cx) {
                return false;
            }
            policy.mean(next, values, next_means);
            alpha.at_latest(cx);
        } else {
            alpha.at(cx, |counts| cx.visits().of_states(states, 0, counts));
        }
        let Some((behavior, rows)) = behavior.as_mut().filter(|_| !*of_actions) else {
            apply(settings, values, steps, cx);
            return true;
        };
        if !behavior.find_probabilities(here, source(rows), cx) {
            return false;
        }
        let unweighted: [f64; WIDTH] = alpha.now;
        for lane in cx.lanes {
            let action = steps.actions[lane];
            alpha.now[lane] *=
                policy.probability(lane, action) / behavior.probability(lane, action);
        }
        apply(settings, values, steps, cx);
        settings.alpha.now = unweighted;
        true
    }
}
