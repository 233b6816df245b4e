// The view of all workspaces, those that need a person first.

import { badge, count, counts, h, healthLabels, icon, keyOf, prose, redraw, when } from './dom.js';

const pageSize = 100;
const needPerson = ['Paused', 'Approval', 'Drifted'];
const compare = (a, b) => (a > b) - (a < b);
const byAttention = (a, b) => a.rank - b.rank || compare(a.namespace, b.namespace) || compare(a.name, b.name);

function row(ws) {
  const key = keyOf(ws);
  return h(`tr.${ws.health}`,
    h('td.name', h('a', { href: `#/${key}`, 'data-focus': key }, ws.name), h('small', ws.namespace)),
    h('td.health', badge(ws.health)),
    h('td.why', h('b', ws.reason, ws.deleting && ' · being deleted', ws.suspended && ws.health !== 'Suspended' && ' · suspended'),
      h('small', prose(ws.message))),
    h('td.plan', counts(ws.plan)),
    h('td.number', String(ws.resources)),
    h('td.checked', ws.checked ? when(ws.checked) : 'never'));
}

function table(rows) {
  const headings = { name: 'Workspace', health: 'Health', why: 'Why', plan: 'Plan', number: 'Resources', checked: 'Checked' };
  return h('table.fleet',
    h('thead', h('tr', Object.entries(headings).map(([column, text]) => h(`th.${column}`, { scope: 'col' }, text)))),
    h('tbody', rows.map(row)));
}

function emptyFleet(loaded) {
  if (!loaded) return h('div.empty', h('p', 'Loading…'));
  return h('div.empty', h('h2', 'No workspaces yet'), h('p', 'Make one from a git repository or a folder:'),
    h('code', 'kubectl driftsafe create NAME URL_OR_FOLDER'));
}

function headline(total, urgent) {
  if (!urgent) return `${count(total, 'workspace')}. None needs a person.`;
  return `${count(total, 'workspace')}. ${urgent.toLocaleString()} ${urgent === 1 ? 'needs' : 'need'} a person.`;
}

function share(health, n) {
  const node = h(`i.${health}`);
  node.style.flexGrow = n;
  return n > 0 && node;
}

// Slash goes to the search field, and the arrow keys from there along the rows.
function handleKeys(event, search, list) {
  if (event.key === '/' && event.target !== search) {
    event.preventDefault();
    search.select();
    search.focus();
  }
  const stops = [search, ...list.querySelectorAll('a')];
  const at = stops.indexOf(event.target);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (at >= 0 && step) {
    event.preventDefault();
    stops[at + step]?.focus();
  }
  if (at === 0 && event.key === 'Enter') stops[1]?.click();
}

export function fleetView(fleet, signal) {
  const filters = new URLSearchParams(location.hash.split('?')[1]);
  let limit = pageSize;
  const filter = (name, value) => {
    if (value) filters.set(name, value);
    else filters.delete(name);
    history.replaceState(null, '', filters.size ? `#/?${filters}` : '#/');
    limit = pageSize;
    update();
  };
  const subtitle = h('p.muted');
  const tiles = h('div.tiles', { role: 'group', 'aria-label': 'Filter by health' });
  const bar = h('div.shares', { 'aria-hidden': 'true' });
  const search = h('input', {
    type: 'search', placeholder: 'Search', 'aria-label': 'Search workspaces', value: filters.get('q'),
    oninput: () => filter('q', search.value),
  });
  const namespaces = h('select', { 'aria-label': 'Namespace', onchange: () => filter('namespace', namespaces.value) });
  const list = h('div');
  const more = h('div.more');
  document.addEventListener('keydown', (event) => handleKeys(event, search, list), { signal });

  const tile = ([health, n], chosen) => h(`button.tile.${health}.${n ? '' : 'none'}`,
    { type: 'button', 'aria-pressed': String(health === chosen), 'data-focus': health, onclick: () => filter('health', health === chosen ? '' : health) },
    h('strong', n.toLocaleString()), icon(health), h('span', healthLabels[health]));

  function update() {
    fleet.address = location.hash || '#/';
    const all = [...fleet.workspaces.values()];
    const [health, namespace] = [filters.get('health'), filters.get('namespace')];
    const words = (filters.get('q') ?? '').toLowerCase().split(/\s+/);
    const found = all.filter((ws) => {
      const text = `${keyOf(ws)} ${healthLabels[ws.health]} ${ws.reason} ${ws.message ?? ''}`.toLowerCase();
      return (!namespace || ws.namespace === namespace) && words.every((word) => text.includes(word));
    });
    const totals = Object.keys(healthLabels).map((kind) => [kind, found.filter((ws) => ws.health === kind).length]);
    const shown = found.filter((ws) => !health || ws.health === health).sort(byAttention);

    subtitle.textContent = fleet.loaded ? headline(all.length, all.filter((ws) => needPerson.includes(ws.health)).length) : '\u00a0';
    redraw(tiles, [totals, health], () => totals.map((total) => tile(total, health)));
    redraw(bar, totals, () => totals.map((total) => share(...total)));
    redraw(namespaces, [...new Set([...all.map((ws) => ws.namespace), namespace ?? '', ''])].sort(), (names) =>
      names.map((name) => h('option', { value: name, selected: name === namespace }, name || 'All namespaces')));
    redraw(list, [shown.slice(0, limit), fleet.loaded, all.length > 0], ([rows, loaded, any]) => {
      if (!any) return emptyFleet(loaded);
      return rows.length ? table(rows) : h('div.empty', h('h2', 'Nothing matches'), h('p', 'Change the search or the filters.'));
    });
    redraw(more, [shown.length, limit], () => shown.length > limit && [
      h('span.muted', `${limit.toLocaleString()} of ${shown.length.toLocaleString()}`),
      h('button', { type: 'button', 'data-focus': 'more', onclick: () => { limit += 4 * pageSize; update(); } }, 'Show more')]);
  }

  const node = h('div', h('header.title', h('div', h('h1', { tabindex: -1 }, 'Workspaces'), subtitle)), tiles,
    h('section.card', bar, h('div.toolbar', h('label.search', icon('search'), search, h('kbd', '/')), namespaces), list, more));
  return { node, update };
}
