// The timeline of a workspace's runs, each with its attempts, log and plan.

import { get, stream } from './api.js';
import { badge, counts, h, icon, prose, redraw, span, when } from './dom.js';
import { diff } from './plan.js';

const outcomes = {
  Applied: 'Ready', NoChanges: 'Ready', Planned: 'Approval', Paused: 'Paused', Failed: 'Paused', Cancelled: 'Suspended', Superseded: 'Suspended',
};

// Each decision on a preview is shown in the colour of a health.
const decisions = { Applies: 'Ready', Waits: 'Approval', Denied: 'Paused' };

const units = { h: 3600, m: 60, s: 1, ms: 1e-3, µs: 1e-6, ns: 1e-9 };
const seconds = (duration) => [...duration.matchAll(/([\d.]+)([a-zµ]+)/g)].reduce((sum, [, n, unit]) => sum + n * units[unit], 0);

// A plan that follows an apply starts a new attempt.
function attempts(steps = []) {
  const list = [];
  for (const step of steps) {
    if (!list.length || (step.name === 'Plan' && list.at(-1).some((earlier) => earlier.name === 'Apply'))) list.push([]);
    list.at(-1).push(step);
  }
  return list;
}

function heading({ metadata, spec, status = {} }) {
  const tries = attempts(status.steps).length;
  const took = status.startTime && status.completionTime && span((Date.parse(status.completionTime) - Date.parse(status.startTime)) / 1000);
  const health = outcomes[status.outcome] ?? 'Working';
  return [
    h(`span.mark.${health}`, icon(health)),
    h('span.what', h('b', (status.outcome ?? status.phase ?? 'Queued').replace('NoChanges', 'No changes')),
      h('small', [metadata.name, spec.trigger, spec.ref, tries > 1 && `${tries} attempts`].filter(Boolean).join(' · '))),
    status.verdict && badge(decisions[status.verdict.decision], status.verdict.decision),
    counts(status.plan),
    h('span.times', when(metadata.creationTimestamp), took && h('small', `took ${took}`)),
  ];
}

function story({ spec, status = {} }) {
  const step = (s) => h(`span.step.${s.failed ? 'Paused' : s.duration ? 'Ready' : 'Working'}`,
    s.name, s.failed && ' failed', s.duration && h('small', span(seconds(s.duration))));
  const scope = ['exclude', 'target', 'replace'].flatMap((kind) => spec.scope?.[kind]?.map((address) => h('code', `${kind} ${address}`)) ?? []);
  const { approval, verdict } = status;
  return [
    status.message && h('p', prose(status.message)),
    verdict && h('p.verdict', h('b', `Verdict: ${verdict.decision}. `), prose(verdict.message)),
    ...attempts(status.steps).map((steps, i, all) => h('div.tags', all.length > 1 && h('small', `Attempt ${i + 1}`), steps.map(step))),
    ...(status.findings ?? []).map((f) => h('p.address', h('span.tag', f.class), ` ${f.address ?? ''} `, h('span.muted', f.path))),
    scope.length > 0 && h('div.tags', scope),
    approval && h('p.muted', 'Plan ', h('code', approval.plan), approval.user ? ` was approved by ${approval.user}.` : ` was approved in the ${approval.via.toLowerCase()}.`),
    status.revision && h('p.muted', 'Revision ', h('code', status.revision)),
  ];
}

function showLog(path, signal, pane) {
  const log = h('pre.log', { tabindex: 0, role: 'region', 'aria-label': 'Log' });
  pane.replaceChildren(log);
  return stream(`${path}/log`, signal, (lines) => {
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    log.append(lines.join(''));
    if (atEnd) log.scrollTop = log.scrollHeight;
  });
}

const showPlan = async (path, signal, pane) => pane.replaceChildren(diff((await get(`${path}/plan`, signal)).lines));

function entry(path, left) {
  const summary = h('summary');
  const text = h('div.story');
  const pane = h('div.pane');
  let reading = new AbortController();
  const tabs = Object.entries({ Log: showLog, Plan: showPlan }).map(([label, show]) => h('button', {
    type: 'button',
    onclick: ({ target }) => {
      reading.abort();
      reading = new AbortController();
      const signal = AbortSignal.any([left, reading.signal]);
      tabs.forEach((tab) => tab.setAttribute('aria-pressed', tab === target));
      pane.replaceChildren();
      show(path, signal, pane).catch((error) => {
        if (signal.aborted) return;
        pane.querySelector('.log:empty')?.remove();
        pane.append(h('p.note', prose(error.message)));
      });
    },
  }, label));
  const node = h('details.run', { ontoggle: () => (node.open ? tabs[0].click() : reading.abort()) },
    summary, h('div.body', text, h('div.tabs', tabs), pane));
  return { node, update(run) { redraw(summary, run, heading); redraw(text, run, story); } };
}

export function timeline(path, signal) {
  const none = h('p.note', 'No run yet.');
  const list = h('div.timeline');
  const entries = new Map();
  function update(runs) {
    none.hidden = runs.length > 0;
    for (const [uid, { node }] of entries) {
      if (runs.some((run) => run.metadata.uid === uid)) continue;
      node.remove();
      entries.delete(uid);
    }
    runs.forEach((run, i) => {
      const { uid, name } = run.metadata;
      if (!entries.has(uid)) entries.set(uid, entry(`${path}/runs/${name}`, signal));
      const item = entries.get(uid);
      item.update(run);
      // Moving a node would reset its log's scrolling, so only a misplaced one moves.
      if (list.children[i] !== item.node) list.insertBefore(item.node, list.children[i] ?? null);
    });
  }
  return { node: h('div', none, list), update };
}
