// A plan as a diff.

import { count, h } from './dom.js';

const pageSize = 2000;

export function diff(lines) {
  const body = h('div');
  const more = h('button', { type: 'button', onclick: () => extend(lines.length) });
  function extend(end) {
    for (const line of lines.slice(body.childElementCount, end)) body.append(h(`div.${line.kind ?? ''}`, line.text || ' '));
    more.hidden = end >= lines.length;
    more.textContent = `Show the other ${count(lines.length - end, 'line')}`;
  }
  extend(pageSize);
  return h('div.diff', { tabindex: 0, role: 'region', 'aria-label': 'Plan' }, body, more);
}
