// Builds the page from nodes. Strings become text nodes, never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? '' : value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

// h('a.big', {href}, 'text') is <a class="big" href>text</a>. The attributes are optional.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  return fill(node, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

const ring = 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z';
const icons = {
  Paused: 'M12 3.5 21.5 20h-19zM12 10v4.5M12 17.2v.1',
  Approval: 'M12 4a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM5 20c.5-4 3.5-5.5 7-5.5s6.5 1.5 7 5.5',
  Drifted: 'M3 9c3-4 6-4 9 0s6 4 9 0M3 16c3-4 6-4 9 0s6 4 9 0',
  Waiting: `${ring}M12 7.5V12l3 2`,
  Working: 'M20 12a8 8 0 1 1-2.6-5.9M20 3.5V8h-4.5',
  Suspended: `${ring}M10 9v6M14 9v6`,
  Ready: `${ring}M8 12.3l2.8 2.7L16 9.5`,
  search: 'M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5',
  theme: 'M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z',
};

export const icon = (name) => svg('svg', { class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': 'true' }, svg('path', { d: icons[name] }));

// The kinds of health, those that need a person first.
export const healthLabels = {
  Paused: 'Paused', Approval: 'Needs approval', Drifted: 'Drifted', Waiting: 'Waiting', Working: 'Working', Suspended: 'Suspended', Ready: 'Ready',
};

export const badge = (health, text = healthLabels[health]) => h(`span.badge.${health}`, icon(health), text);

export const keyOf = (ws) => `${ws.namespace}/${ws.name}`;

export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? '' : 's'}`;

const planCounts = [
  ['import', '←'], ['add', '+'], ['change', '~'], ['replace', '±'], ['destroy', '−'], ['move', '→'], ['forget', '∅'], ['invoke', '▸'],
];

export function counts(plan) {
  return h('span.counts', planCounts.filter(([kind]) => plan?.[kind]).map(([kind, sign]) =>
    h(`span.${kind}`, { role: 'img', title: `${plan[kind]} to ${kind}`, 'aria-label': `${plan[kind]} to ${kind}` }, sign + plan[kind])));
}

export function span(seconds) {
  for (const [size, unit] of [[86400, 'd'], [3600, 'h'], [60, 'min']]) {
    if (seconds >= 2 * size) return `${Math.floor(seconds / size)} ${unit}`;
  }
  return `${seconds < 10 ? +seconds.toFixed(1) : Math.round(seconds)} s`;
}

function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return seconds < 10 ? 'just now' : `${span(seconds)} ago`;
}

export const when = (time) => h('time', { datetime: time, title: new Date(time).toString() }, ago(time));

setInterval(() => document.querySelectorAll('time').forEach((node) => { node.textContent = ago(node.dateTime); }), 10000);

// prose shows the `quoted` parts of a message as code.
export const prose = (text = '') => text.split(/`([^`\n]+)`/).map((part, i) => (i % 2 ? h('code', part) : part));

const drawn = new WeakMap();

// redraw rebuilds a node's children only if its data changed, and keeps the focus on the control with the same data-focus.
export function redraw(node, data, build) {
  const signature = JSON.stringify(data) ?? '';
  if (drawn.get(node) === signature) return;
  drawn.set(node, signature);
  const focused = node.contains(document.activeElement) && document.activeElement.dataset.focus;
  node.replaceChildren(...[build(data)].flat().filter(Boolean));
  if (focused) node.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

let toastTimer;

export function toast(text, failed = false) {
  const node = document.getElementById('toast');
  node.replaceChildren(h(failed ? 'p.failed' : 'p', prose(text)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.replaceChildren(), failed ? 12000 : 4000);
}
