// The view of one workspace.

import { get, pause, post } from './api.js';
import { badge, count, counts, h, icon, prose, redraw, toast, when } from './dom.js';
import { drawGraph, neighbourhood } from './graph.js';
import { diff } from './plan.js';
import { timeline } from './runs.js';

const card = (title, extra, ...body) => h('section.card', h('header', h('h2', title), extra), ...body);

function banner([health, reason, message, since, next, progress]) {
  const copy = () => navigator.clipboard.writeText(next.command).then(() => toast('Copied the command.'), (error) => toast(error.message, true));
  return h(`section.banner.${health}`, icon(health),
    h('div', h('h2', reason, ' ', h('small', when(since))), h('p', prose(message)),
      progress?.total > 0 && h('label.progress', h('progress', { value: progress.done, max: progress.total }), `${progress.done} of ${count(progress.total, 'resource')}`),
      h('div.next', h('span', `${next.advice}:`),
        h('div.command', h('code', next.command), h('button', { type: 'button', 'data-focus': 'copy', onclick: copy }, 'Copy')))));
}

// The lines that follow a hint's first are code to copy.
function hint(text = '') {
  const [advice, ...code] = text.split('\n');
  return [h('p', prose(advice)), code.length > 0 && h('pre.snippet', code.join('\n'))];
}

function findings(list) {
  return list && card('Findings', h('span.muted', `${list.filter((f) => !f.resolved).length} open`), h('ul.items', list.map((f) =>
    h('li', h('div.tags', badge(f.resolved ? 'Ready' : 'Paused', f.class), f.cause && h('span.tag', f.cause), f.resolved && h('span.tag', 'Resolved')),
      f.address && h('p.address', f.address, ' ', h('span.muted', f.path)), hint(f.hint)))));
}

function drift(list) {
  return list && card('Drift', h('span.muted', count(list.length, 'resource')), h('ul.items', list.map((d) =>
    h('li', h('p.address', d.address), h('div.tags', d.paths?.map((path) => h('code', path)) ?? h('span.muted', 'The whole object is missing or unwanted.'))))));
}

function facts(ws) {
  const { state, lock, engine, retries } = ws.status;
  return [
    ['Source', ws.source], ['Applied', ws.revision], ['Engine', engine], ['Mode', ws.mode], ['Approval', ws.requireApproval],
    ['Checks', ws.checks],
    ['State', state && `${state.backend}, serial ${state.serial}`], ['Resources', state && String(state.resources)],
    ['Failures', retries && `${retries} in a row`], ['Lock', lock && `${lock.id ?? ''} held by ${lock.holder ?? 'someone'}`],
  ].filter(([, value]) => value);
}

const conditionHealth = { Ready: 'Ready', Reconciling: 'Working', Stalled: 'Paused', Drifted: 'Drifted', Inconsistent: 'Paused' };

function conditions(list) {
  const tone = (c) => (c.status === 'True' ? conditionHealth[c.type] : c.type === 'Ready' && c.status === 'False' ? 'Approval' : 'Suspended');
  const ready = list?.find((c) => c.type === 'Ready');
  return list && card('Conditions', null, h('ul.items.conditions', list.map((c) =>
    h('li', h('div', h('b', c.type), h(`span.badge.${tone(c)}`, c.status)), h('small', c.reason, ' · ', when(c.lastTransitionTime)),
      c.message !== ready?.message && h('small', prose(c.message))))));
}

// ask opens a dialog with a question. Its `confirm` button closes it, as Cancel does.
function ask({ question, details, body, warnings = [], confirm }) {
  const dialog = h('dialog', { 'aria-labelledby': 'question', onclose: () => dialog.remove() },
    h('header', h('h2', { id: 'question' }, question), details),
    body,
    h('footer', h('div.tags', warnings), h('button', { type: 'button', autofocus: true, onclick: () => dialog.close() }, 'Cancel'), confirm));
  confirm.addEventListener('click', () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  addEventListener('hashchange', () => dialog.close(), { once: true });
}

// confirmApproval asks about exactly the plan that it shows, whatever arrives meanwhile.
function confirmApproval(key, plan, approve) {
  const { id, destroy, replace, forget, invoke } = plan.summary;
  ask({
    question: `Apply this plan to ${key}?`,
    details: [h('p.muted', h('code', id), `: ${plan.counts}.`), h('p', prose(plan.note))],
    body: diff(plan.lines),
    warnings: [
      destroy + replace > 0 && badge('Paused', `Destroys ${count(destroy + replace, 'object')}`),
      forget > 0 && badge('Paused', `Forgets ${count(forget, 'object')}`),
      invoke > 0 && badge('Waiting', `Invokes ${count(invoke, 'action')}`),
    ],
    confirm: h('button.primary', { type: 'button', onclick: approve }, 'Approve and apply'),
  });
}

// confirmRejection shows only what status has, so that a user who may not read the plan can still reject it.
function confirmRejection(key, summary, reject) {
  ask({
    question: `Reject this plan of ${key}?`,
    details: [
      h('div.tags', h('code', summary.id), counts(summary)),
      h('p', 'Any approval of it ends. The workspace pauses until you retry or an input changes. The same changes then wait under a new id.'),
    ],
    confirm: h('button.danger', { type: 'button', onclick: reject }, 'Reject the plan'),
  });
}

export function workspaceView(key, fleet, signal) {
  const path = `workspaces/${key}`;
  const [namespace, name] = key.split('/');
  const slots = Object.fromEntries(['badge', 'actions', 'banner', 'findings', 'plan', 'drift', 'facts', 'conditions', 'graph']
    .map((slot) => [slot, h(`div.slot.slot-${slot}`)]));
  const runs = timeline(path, signal);
  const columns = h('div.columns', { hidden: true },
    h('div.stack', slots.findings, slots.plan, slots.drift, card('Runs', null, runs.node), slots.graph),
    h('div.stack', slots.facts, slots.conditions));
  let requests = 0;
  let lastSummary;

  const act = (action, done) => post(`${path}/${action}`).then(() => { toast(done); refresh(); }, (error) => toast(error.message, true));
  const button = (label, action, done) => h('button', { type: 'button', 'data-focus': action.replace('resume', 'suspend'), onclick: () => act(action, done) }, label);
  const review = () => get(`${path}/plan`, signal).then(
    (plan) => confirmApproval(key, plan, () => act(`approve/${plan.summary.id}`, 'Approved the plan.')), (error) => toast(error.message, true));
  const reject = (summary) => confirmRejection(key, summary, () => act(`reject/${summary.id}`, 'Asked to reject the plan.'));

  const actions = ([health, suspended, summary, approved, open]) => [
    (open || approved) && button('Cancel run', 'cancel', 'Asked the run to stop.'),
    !suspended && !open && button('Check now', 'reconcile', 'Asked for a check.'),
    !suspended && ['Paused', 'Waiting'].includes(health) && button('Retry', 'retry', 'Asked to try again.'),
    suspended ? button('Resume', 'resume', 'Resumed.') : button('Suspend', 'suspend', 'Suspended. A running apply ends by itself.'),
    summary?.id && h('button', { type: 'button', 'data-focus': 'reject', onclick: () => reject(summary) }, 'Reject'),
    summary?.id && !approved && h(health === 'Approval' ? 'button.primary' : 'button', { type: 'button', 'data-focus': 'approve', onclick: review }, 'Review and approve'),
  ];

  function plan([summary]) {
    if (!summary) return null;
    const body = h('div', h('p.note', 'Loading…'));
    get(`${path}/plan`, signal).then((p) => body.replaceChildren(diff(p.lines)), (error) => body.replaceChildren(h('p.note', prose(error.message))));
    return card('Plan', h('div.tags', counts(summary), summary.id && h('code', summary.id)), body);
  }

  function show(ws) {
    const open = ws.runs.find((run) => run.status?.sequence && !run.status.outcome);
    columns.hidden = false;
    redraw(slots.badge, [ws.health, ws.deleting], () => [badge(ws.health), ws.deleting && h('span.tag', 'Being deleted')]);
    redraw(slots.actions, [ws.health, ws.suspended, ws.plan, Boolean(ws.plan?.id && ws.plan.id === ws.status.approval?.plan), Boolean(open)], actions);
    redraw(slots.banner, [ws.health, ws.reason, ws.message, ws.since, ws.next, open?.status.progress], banner);
    redraw(slots.findings, ws.status.findings, findings);
    // A plan that has no id can change behind the same counts.
    redraw(slots.plan, [ws.plan, ws.plan?.id ?? ws.checked], plan);
    redraw(slots.drift, ws.status.drift, drift);
    redraw(slots.facts, [facts(ws), ws.checked], ([list, checked]) => card('Details', null,
      h('dl', [...list, ['Checked', checked ? when(checked) : 'never']].flatMap(([label, value]) => [h('dt', label), h('dd', value)]))));
    redraw(slots.conditions, ws.status.conditions, conditions);
    runs.update(ws.runs);
  }

  function showError(error) {
    columns.hidden = true;
    for (const slot of [slots.badge, slots.actions]) redraw(slot, null, () => null);
    redraw(slots.banner, error.message, (message) => h('section.banner.Suspended', icon('Paused'), h('p', prose(message))));
  }

  async function refresh() {
    const request = ++requests;
    try {
      const ws = await get(path, signal);
      if (request === requests) show(ws);
    } catch (error) {
      // The banner at the top of the page tells of a lost connection.
      if (request === requests && error.status < 500) showError(error);
    }
  }

  function update() {
    const summary = fleet.workspaces.get(key);
    if (summary !== lastSummary) refresh();
    lastSummary = summary;
    redraw(slots.graph, neighbourhood(key, fleet.workspaces), (nodes) => nodes.length > 1 &&
      card('Dependencies', h('span.muted', 'Applied from left to right'), drawGraph(nodes, key)));
  }

  // A run's progress does not show in its workspace's status, so it is polled.
  (async () => {
    while (!signal.aborted) {
      if (!document.hidden) await refresh();
      await pause(1500);
    }
  })();

  const node = h('div',
    h('nav.crumbs', { 'aria-label': 'Breadcrumb' }, h('a', { href: fleet.address }, 'Workspaces'), '/', h('a', { href: `#/?namespace=${namespace}` }, namespace)),
    h('header.title', h('h1', { tabindex: -1 }, name), slots.badge, slots.actions), slots.banner, columns);
  return { node, update };
}
