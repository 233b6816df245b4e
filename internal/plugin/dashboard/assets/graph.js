// The graph of what a workspace needs and what needs it.

import { h, healthLabels, svg } from './dom.js';

const maxNodes = 60;
const box = { width: 184, height: 52, gapX: 56, gapY: 14, margin: 4 };

// neighbourhood lists a workspace with its nearest ancestors and descendants.
export function neighbourhood(key, workspaces) {
  const dependants = new Map();
  for (const [name, ws] of workspaces) {
    for (const need of ws.needs ?? []) dependants.set(need, (dependants.get(need) ?? new Set()).add(name));
  }
  const reach = (next) => {
    const found = new Set([key]);
    for (const name of found) next(name)?.forEach((other) => found.add(other));
    return [...found].slice(0, maxNodes / 2);
  };
  const keys = new Set([...reach((name) => workspaces.get(name)?.needs), ...reach((name) => dependants.get(name))]);
  return [...keys].sort().map((name) => ({
    key: name,
    health: workspaces.get(name)?.health,
    needs: workspaces.get(name)?.needs?.filter((need) => keys.has(need)) ?? [],
    unseen: name === key ? [...dependants.get(key) ?? []].filter((other) => !keys.has(other)).length : 0,
  }));
}

// Each node goes one column right of its furthest need. A cycle is cut where it closes.
function place(nodes) {
  const byKey = new Map(nodes.map((node) => [node.key, node]));
  const depths = new Map();
  const depth = (key) => {
    if (!depths.has(key)) {
      depths.set(key, -1);
      depths.set(key, 1 + Math.max(-1, ...byKey.get(key).needs.map(depth)));
    }
    return depths.get(key);
  };
  const columns = Map.groupBy(nodes, (node) => depth(node.key));
  const rows = Math.max(...[...columns.values()].map((column) => column.length));
  const places = new Map();
  for (const [x, column] of columns) {
    column.forEach((node, y) => places.set(node.key, {
      x: box.margin + x * (box.width + box.gapX), y: box.margin + (y + (rows - column.length) / 2) * (box.height + box.gapY),
    }));
  }
  const size = (n, length, gap) => 2 * box.margin + n * (length + gap) - gap;
  return { places, width: size(columns.size, box.width, box.gapX), height: size(rows, box.height, box.gapY) };
}

function edge(from, to) {
  const [x1, y1, x2, y2] = [from.x + box.width, from.y + box.height / 2, to.x - 2, to.y + box.height / 2];
  return svg('path', { class: 'edge', d: `M${x1} ${y1}C${x1 + 30} ${y1} ${x2 - 34} ${y2} ${x2} ${y2}m-6 -5l6 5l-6 5` });
}

const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function drawNode({ key, health }, { x, y }, current) {
  const [namespace, name] = key.split('/');
  const label = healthLabels[health] ?? 'Not found';
  return svg('a', { href: `#/${key}`, class: `node ${health ?? 'Suspended'}`, 'aria-current': key === current && 'page', 'data-focus': key },
    svg('title', {}, `${key}: ${label}`),
    svg('rect', { x, y, width: box.width, height: box.height, rx: 9 }),
    svg('circle', { cx: x + 18, cy: y + box.height / 2, r: 5 }),
    svg('text', { x: x + 32, y: y + 22, class: 'label' }, cut(name, 17)),
    svg('text', { x: x + 32, y: y + 39 }, cut(current.startsWith(`${namespace}/`) ? label : `${label} · ${namespace}`, 22)));
}

export function drawGraph(nodes, current) {
  const { places, width, height } = place(nodes);
  const { unseen } = nodes.find((node) => node.key === current);
  return h('div.graph', svg('svg', { width, height, role: 'group', 'aria-label': 'Dependency graph' },
    nodes.flatMap((node) => node.needs.map((need) => edge(places.get(need), places.get(node.key)))),
    nodes.map((node) => drawNode(node, places.get(node.key), current))),
  unseen > 0 && h('p.muted', `${unseen} more depend on this workspace.`));
}
