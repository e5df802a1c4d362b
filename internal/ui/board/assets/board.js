// Keeps the page in step with its server, and handles the keyboard and the mouse.

import {causeRow, detailBody, kindButtons, patch, roleSection} from './draw.js';
import {countKinds, filterHint, kinds, matcher, prepare, troubles} from './model.js';

const pollMs = 1000;
const staleMs = 5000;
const mostCauses = 6;

const $ = id => document.getElementById(id);

/** @type {import('./model.js').Role[]|undefined} */
let roles;
let version = '';
/** When the latest request that was answered had left, by the wall clock, which runs on while a laptop sleeps. */
let confirmedAt = 0;
let refused = false;
let pressedOnBackdrop = false;
/** @type {{address: string, role: string}|undefined} */
let opened;
/** The tile that Tab leads to, by role. */
const stops = new Map();
/** The keys of the groups that list all their nodes, and '' if all groups are listed. */
const expanded = new Set();

const filterWords = () => $('filter').value.split(/\s+/).filter(Boolean);
const get = (url, headers) => fetch(url, {headers, signal: AbortSignal.timeout(2 * staleMs)});

function draw() {
  if (!roles) return;
  const all = roles.flatMap(role => role.tiles);
  const focused = document.activeElement;
  const matches = matcher(filterWords(), all);
  const shown = all.filter(matches);
  const filtered = filterWords().length > 0;
  patch($('kinds'), kindButtons(all, filterWords()));
  patch($('note'), [filtered ? `${shown.length} of ${all.length} match the filter. ${filterHint(filterWords())}` : all.length === 0 ? 'No node has reported yet.' : '']);

  const groups = troubles(shown);
  $('trouble').hidden = groups.length === 0;
  patch($('causes'), groups.slice(0, expanded.has('') ? Infinity : mostCauses).map(group => causeRow(group, expanded.has(group.key))));
  $('more').hidden = groups.length <= mostCauses;
  $('more').textContent = expanded.has('') ? 'Show fewer causes' : `Show all ${groups.length} causes`;

  const unknown = all.filter(tile => tile.role === '' && tile.kind !== 'absent').length;
  patch($('roles'), roles.map(role => [role, role.tiles.filter(matches)])
    .filter(([, tiles]) => tiles.length > 0 || !filtered)
    .map(([role, tiles]) => roleSection(role, tiles, stops.get(role.name), unknown)));
  // An element that moves loses the focus.
  if (focused.isConnected && focused !== document.activeElement) focused.focus({preventScroll: true});
}

function drawFreshness() {
  const stale = refused || Math.abs(Date.now() - confirmedAt) > staleMs;
  if (!roles && !refused) return;
  document.body.classList.toggle('stale', stale);
  $('lost').hidden = !stale;
  patch($('lost'), [roles
    ? `No fresh data since ${new Date(confirmedAt).toLocaleTimeString()}. What you see may no longer be true. Is readyd board still running?`
    : 'No data from readyd board yet.']);
  patch($('link'), [stale ? 'Stale' : 'Live']);
  const [[kind, n] = []] = countKinds(roles?.flatMap(role => role.tiles) ?? []);
  document.title = `${stale ? 'Stale · ' : kind ? `${n} ${kinds[kind].words} · ` : ''}readyd board`;
}

async function poll() {
  const sent = Date.now();
  try {
    const response = await get('fleet.json', {'If-None-Match': version});
    if (response.status !== 304) {
      const fleet = await response.json(); // a refusal is not JSON
      roles = prepare(fleet.roles);
      $('insecure').hidden = !fleet.insecure;
      draw();
      version = response.headers.get('ETag') ?? '';
    }
    await drawDetail();
    [confirmedAt, refused] = [sent, false];
  } catch {
    refused = true;
  }
  drawFreshness();
  setTimeout(poll, pollMs);
}

async function drawDetail() {
  const asked = opened;
  if (!asked) return;
  const response = await get(`node.json?${new URLSearchParams(asked)}`);
  const detail = response.status === 404 ? undefined : await response.json();
  if (asked !== opened) return;
  if (detail) showTitle(detail.role, detail.tile.name || detail.tile.address);
  patch($('detail-body'), detail ? detailBody(detail) : ['This node no longer reports the role.']);
}

function showTitle(role, node) {
  patch($('detail-title'), [role ? `${role} on ${node}` : node]);
}

function openDetail(address, role) {
  const tile = roles.find(r => r.name === role).tiles.find(t => t.address === address);
  opened = {address, role};
  showTitle(role, tile.title);
  patch($('detail-body'), ['Asking the board…']);
  $('detail').showModal();
  drawDetail().catch(() => patch($('detail-body'), ['The board does not answer.']));
}

/** The filter lives in the address, so that a view can be bookmarked. */
function filterChanged() {
  const query = $('filter').value;
  draw();
  history.replaceState(null, '', query ? `#${new URLSearchParams({q: query})}` : location.pathname);
}

function readAddress() {
  $('filter').value = new URLSearchParams(location.hash.slice(1)).get('q') ?? '';
  draw();
}

/** Adds a word such as is:failed in place of any other of its sort, or takes it out. */
function toggleWord(word) {
  const sort = w => w.match(/^-?(\w+):/)?.[1];
  const others = filterWords().filter(w => sort(w) !== sort(word));
  $('filter').value = (filterWords().includes(word) ? others : [...others, word]).join(' ');
  filterChanged();
}

function toggleExpanded(key) {
  if (!expanded.delete(key)) expanded.add(key);
  draw();
}

/** The arrow keys move within a role's tiles, which together are one stop for Tab. */
function moveFocus(event) {
  const tiles = [...event.target.parentElement.children];
  const at = tiles.indexOf(event.target);
  const columns = tiles.filter(tile => tile.offsetTop === tiles[0].offsetTop).length;
  const to = {ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - columns, ArrowDown: at + columns, Home: 0, End: tiles.length - 1}[event.key];
  if (to === undefined) return;
  event.preventDefault();
  if (!tiles[to]) return;
  stops.set(tiles[to].dataset.role, tiles[to].dataset.key);
  tiles.forEach((tile, i) => { tile.tabIndex = i === to ? 0 : -1; });
  tiles[to].focus();
}

document.addEventListener('click', event => {
  const {address, role, filter, expand} = event.target.closest('button')?.dataset ?? {};
  if (address !== undefined) openDetail(address, role);
  else if (filter) toggleWord(filter);
  else if (expand) toggleExpanded(expand);
  else if (event.target === $('detail') && pressedOnBackdrop) $('detail').close();
});
// Neither the second half of a double click on a tile, nor the end of a selection, is meant for the backdrop.
document.addEventListener('mousedown', event => { pressedOnBackdrop = event.target === $('detail') && event.detail === 1; });
document.addEventListener('keydown', event => {
  if (event.ctrlKey || event.metaKey || event.altKey || $('detail').open) return;
  if (event.key === '/' && event.target !== $('filter')) {
    event.preventDefault();
    $('filter').focus();
  } else if (event.key === 'Escape') {
    $('filter').value = '';
    filterChanged();
  } else if (event.target.classList.contains('tile')) {
    moveFocus(event);
  }
});
$('filter').addEventListener('input', filterChanged);
$('more').addEventListener('click', () => toggleExpanded(''));
$('close').addEventListener('click', () => $('detail').close());
$('detail').addEventListener('close', () => { if (!$('detail').open) opened = undefined; });
window.addEventListener('hashchange', readAddress);
document.addEventListener('visibilitychange', drawFreshness);
setInterval(drawFreshness, pollMs);
readAddress();
poll();
