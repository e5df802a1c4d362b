// Draws the model. Text only ever enters the page as text nodes and attribute values.

import {countKinds, kinds, verdict} from './model.js';

/** @typedef {import('./model.js').Tile} Tile */

const mostNamedTiles = 48;
const mostNamesInGroup = 8;

/**
 * A description of an element. With a data-key, the element lasts from one drawing to the next.
 * @typedef {{tag: string, attributes: Object<string, string|undefined>, children: (View|string)[]}} View
 * @returns {View}
 */
const h = (tag, attributes, ...children) => ({tag, attributes, children: children.flat().filter(Boolean)});

/**
 * Makes parent's children match the views with the least change, so that the focus and a selection survive.
 * @param {Element} parent @param {(View|string)[]} views
 */
export function patch(parent, views) {
  const name = (key, tag, i) => key ?? `${tag}#${i}`;
  const old = new Map([...parent.childNodes].map((node, i) => [name(node.dataset?.key, node.localName, i), node]));
  const nodes = views.map((view, i) => {
    const key = name(view.attributes?.['data-key'], view.tag, i);
    const node = old.get(key) ?? (view.tag ? document.createElement(view.tag) : document.createTextNode(''));
    old.delete(key);
    update(node, view);
    return node;
  });
  old.forEach(node => node.remove());
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node @param {View|string} view */
function update(node, view) {
  if (!view.tag) {
    if (node.data !== view) node.data = view;
    return;
  }
  const {width, ...attributes} = view.attributes;
  for (const name of new Set([...node.getAttributeNames(), ...Object.keys(attributes)])) {
    if (attributes[name] === undefined) node.removeAttribute(name);
    else if (node.getAttribute(name) !== attributes[name]) node.setAttribute(name, attributes[name]);
  }
  if (width) node.style.width = width; // the policy forbids a style attribute, but not this
  patch(node, view.children);
}

const number = n => n.toLocaleString('en');
const nodes = n => `${number(n)} ${n === 1 ? 'node' : 'nodes'}`;
const sign = kind => h('span', {class: `sign ${kind}`, 'aria-hidden': 'true'}, kinds[kind].sign);
const opens = tile => ({'data-key': tile.key, 'data-address': tile.address, 'data-role': tile.role});
const distinct = list => [...new Set(list)].filter(Boolean);

/** The legend, which is also a filter. @param {Tile[]} tiles @param {string[]} words of the filter @returns {View[]} */
export function kindButtons(tiles, words) {
  const button = (word, ...children) => h('button', {'data-key': word, 'data-filter': word, 'aria-pressed': String(words.includes(word))}, ...children);
  const counts = countKinds(tiles);
  const buttons = counts.map(([kind, n]) => button(`is:${kind}`, sign(kind), h('b', {}, number(n)), ` ${kinds[kind].words}`));
  if (counts.filter(([kind]) => kind !== 'ready').length < 2) return buttons;
  return [button('-is:ready', h('b', {}, number(tiles.filter(tile => tile.kind !== 'ready').length)), ' not ready'), ...buttons];
}

/** @param {import('./model.js').Group} group @param {boolean} expanded @returns {View} */
export function causeRow({key, tiles, cause}, expanded) {
  const [first] = tiles;
  const members = [...new Map(tiles.map(tile => [tile.address, tile])).values()];
  const shown = expanded ? members : members.slice(0, mostNamesInGroup);
  const lastGood = distinct(tiles.map(tile => tile.last_good));
  const about = [
    distinct(tiles.map(tile => tile.role)).join(', '),
    first.deployment && `deployment ${first.deployment}`,
    ['failed', 'stranded'].includes(first.kind) && lastGood.length > 0 && `last good ${lastGood.join(', ')}`,
  ];
  return h('li', {'data-key': key},
    h('div', {class: 'count'}, sign(first.kind), h('b', {}, nodes(members.length)), verdict(first)),
    h('div', {}, h('p', {class: 'cause'}, cause), h('p', {class: 'soft'}, about.filter(Boolean).join(' · '))),
    h('div', {class: 'members'},
      shown.map(tile => h('button', opens(tile), tile.title)),
      members.length > mostNamesInGroup && h('button', {class: 'plain', 'data-key': 'more', 'data-expand': key},
        expanded ? 'fewer' : `${number(members.length - shown.length)} more`)));
}

/**
 * @param {import('./model.js').Role} role @param {Tile[]} shown the tiles that pass the filter
 * @param {string|undefined} current the key of the tile that Tab leads to
 * @param {number} unknown how many nodes have not told their roles @returns {View}
 */
export function roleSection(role, shown, current, unknown) {
  const total = Math.max(role.tiles.length, role.need);
  const ready = role.tiles.filter(tile => tile.kind === 'ready').length;
  const named = shown.length <= mostNamedTiles;
  const stop = shown.find(tile => tile.key === current) ?? shown[0];
  const needed = role.need < total ? `, ${number(role.need)} needed` : '';
  const missing = unknown > 0 ? `; ${nodes(unknown)} not heard from may have it too` : '';
  return h('section', {'data-key': `role/${role.name}`, class: 'role'},
    h('h2', {}, role.name || 'Roles unknown', ' ',
      h('span', {class: 'soft'}, role.name ? `${number(ready)} of ${number(total)} ready${needed}${missing}` : nodes(total))),
    h('div', {class: 'spread'}, role.deployments.map(id => spreadRow(role, id, total))),
    h('div', {class: named ? 'tiles named' : 'tiles', role: 'toolbar', 'aria-label': `Nodes of ${role.name || 'unknown roles'}`},
      shown.map(tile => tileButton(tile, role, named, tile === stop))));
}

const look = (kind, role, id) => kind === 'ready' && id !== role.deployments[0] ? 'ready earlier' : kind;

function spreadRow(role, id, total) {
  const tiles = role.tiles.filter(tile => tile.deployment === id);
  const parts = countKinds(tiles).reverse();
  const words = parts.map(([kind, n]) => `${number(n)} ${kinds[kind].words}`).join(', ');
  return h('button', {'data-key': `deployment/${id}`, 'data-filter': `deployment:${id}`, title: words},
    h('b', {}, id || 'no deployment'),
    h('span', {class: 'bar', role: 'img', 'aria-label': words},
      parts.map(([kind, n]) => h('span', {class: look(kind, role, id), width: `${100 * n / total}%`}))),
    h('span', {class: 'share'}, h('b', {}, `${Math.floor(100 * tiles.length / total)}%`), ` ${nodes(tiles.length)}`));
}

function tileButton(tile, role, named, isStop) {
  const label = [tile.title, verdict(tile), tile.deployment, tile.cause].filter(Boolean).join(' · ');
  const attributes = {...opens(tile), 'data-kind': tile.kind, tabindex: isStop ? '0' : '-1', title: label, 'aria-label': label};
  const colours = look(tile.kind, role, tile.deployment);
  if (!named) return h('button', {...attributes, class: `tile sign ${colours}`}, kinds[tile.kind].sign);
  const state = tile.reason === 'settling' ? 'settling' : {ready: '', behind: '', serving: 'serving'}[tile.kind] ?? kinds[tile.kind].words;
  return h('button', {...attributes, class: 'tile'},
    h('span', {class: `sign ${colours}`}, kinds[tile.kind].sign),
    h('b', {}, tile.title), h('span', {class: 'soft'}, [state, tile.deployment].filter(Boolean).join(' · ') || kinds[tile.kind].words));
}

/** @param {Object} detail from node.json @returns {View[]} */
export function detailBody(detail) {
  const {tile} = detail;
  const past = tile.kind === 'silent';
  const state = [detail.verdict + (detail.lasting ? ` for ${detail.lasting}` : ''), detail.serving ? 'serving' : 'not serving', detail.leaving && 'leaving'];
  const facts = [
    [past ? 'Last said' : 'Says', detail.verdict && state.filter(Boolean).join(', ')],
    [past ? 'Last on' : 'Deployment', detail.deployment],
    ['Last good', tile.last_good],
    ['Address', tile.address],
    ['Node id', detail.id],
    ['Labels', tile.labels?.map(label => h('code', {}, label))],
    ['Verified', detail.heard && new Date(detail.heard).toLocaleString()],
  ];
  const marks = {pass: 'ready', fail: 'failed'};
  return [
    h('p', {class: 'count'}, sign(tile.kind), h('b', {}, verdict(tile))),
    h('p', {class: 'cause'}, tile.cause),
    h('dl', {}, facts.filter(([, value]) => value).flatMap(([term, value]) => [h('dt', {}, term), h('dd', {}, value)])),
    h('h3', {}, detail.probes.length === 0 ? 'Nothing verified to show' : past ? 'Probes, when last heard' : 'Probes'),
    h('ul', {class: past ? 'probes past' : 'probes'}, detail.probes.map(probe => h('li', {},
      h('span', {class: 'count'}, sign(Object.hasOwn(marks, probe.result) ? marks[probe.result] : 'silent'), probe.result),
      h('div', {},
        h('p', {}, h('b', {}, probe.name), ' ', h('span', {class: 'soft'}, [probe.type, ...probe.notes ?? []].join(' · '))),
        h('p', {}, probe.cause),
        h('p', {}, probe.values?.map(value => h('code', {}, value)) ?? [])),
      probe.findings && findingsTable(probe.findings)))),
  ];
}

/** @param {{signal: string, before?: string, after?: string, judgement: string, cause?: string}[]} findings @returns {View} */
function findingsTable(findings) {
  return h('table', {},
    h('tr', {}, ['Signal', 'Before', 'After', 'Judged'].map(title => h('th', {scope: 'col'}, title))),
    findings.map(({signal, before, after, judgement, cause}) => h('tr', {class: judgement === 'worse' ? 'worse' : undefined},
      h('th', {scope: 'row'}, signal), h('td', {}, before), h('td', {}, after),
      h('td', {}, [judgement.replace('_', ' '), cause].filter(Boolean).join(': ')))));
}
