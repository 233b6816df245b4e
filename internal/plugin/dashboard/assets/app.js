// Keeps the fleet up to date, and shows the view that the address names.

import { adoptToken, get, pause, stream } from './api.js';
import { h, icon, keyOf, prose } from './dom.js';
import { fleetView } from './fleet.js';
import { workspaceView } from './workspace.js';

const byId = (id) => document.getElementById(id);
const fleet = { workspaces: new Map(), loaded: false, address: '#/' };
let view;
let leaving = new AbortController();
let watching = new AbortController();
let updateTimer;

function route() {
  if (adoptToken()) return location.reload();
  leaving.abort();
  leaving = new AbortController();
  const key = location.hash.match(/^#\/([a-z0-9-]+\/[a-z0-9][a-z0-9.-]*)$/)?.[1];
  const first = !view;
  view = key ? workspaceView(key, fleet, leaving.signal) : fleetView(fleet, leaving.signal);
  document.title = `${key ?? 'Workspaces'} · driftsafe`;
  byId('view').replaceChildren(view.node);
  view.update();
  scrollTo(0, 0);
  if (!first) view.node.querySelector('h1').focus({ preventScroll: true });
}

function showConnection(problem) {
  byId('live').textContent = problem ? 'Offline' : 'Live';
  byId('live').className = problem ? 'Paused' : 'Ready';
  byId('problem').hidden = !problem;
  byId('problem').replaceChildren(...prose(problem));
}

function receive(events, first) {
  if (first) fleet.workspaces.clear();
  for (const event of events) {
    event.changed?.forEach((ws) => fleet.workspaces.set(keyOf(ws), ws));
    fleet.workspaces.delete(event.removed);
  }
  fleet.loaded = true;
  if (first) {
    showConnection();
    view.update();
  }
  updateTimer ??= setTimeout(() => { updateTimer = null; view.update(); }, 200);
}

// A browser opens only six connections to a host, so a hidden tab gives its one up.
async function watch() {
  watching.abort();
  watching = new AbortController();
  const { signal } = watching;
  while (!document.hidden && !signal.aborted) {
    let batches = 0;
    try {
      await Promise.all([showSession(signal), stream('fleet', signal, (events) => receive(events, batches++ === 0))]);
    } catch (error) {
      if (signal.aborted) return;
      showConnection(error instanceof TypeError ? 'The plugin does not answer. Is `kubectl driftsafe dashboard` still running?' : error.message);
      if (error.status === 401) return;
    }
    await pause(2000);
  }
}

async function showSession(signal) {
  const session = await get('session', signal);
  byId('session').replaceChildren(...[['Context', session.context], ['Namespace', session.namespace], ['User', session.user]]
    .filter(([, value]) => value).map(([label, value]) => h('span', `${label} `, h('b', value))));
}

function setUpTheme() {
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem('theme') ?? '';
  byId('theme').append(icon('theme'));
  byId('theme').addEventListener('click', () => {
    const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
    root.dataset.theme = dark ? 'light' : 'dark';
    localStorage.setItem('theme', root.dataset.theme);
  });
}

adoptToken();
setUpTheme();
route();
watch();
addEventListener('hashchange', route);
document.addEventListener('visibilitychange', watch);
