// What the page makes of the server's tiles: their order, the filter, and groups by cause.

/**
 * @typedef {{address: string, name?: string, labels?: string[], kind: string, reason?: string, cause?: string,
 *   shape?: string, deployment?: string, last_good?: string, role: string, key: string, title: string}} Tile
 * @typedef {{name: string, need: number, deployments: string[], tiles: Tile[]}} Role
 * @typedef {{key: string, tiles: Tile[], cause: string}} Group
 */

/** The gravest first. Each has a sign of its own, so that none is told by colour alone. */
export const kinds = {
  untrusted: {sign: '!', words: 'not trusted', trouble: true},
  failed: {sign: '✕', words: 'failed', trouble: true},
  stranded: {sign: '⊘', words: 'held by a failed deploy', trouble: true},
  silent: {sign: '?', words: 'no answer', trouble: true},
  pending: {sign: '…', words: 'pending', trouble: true},
  absent: {sign: '–', words: 'without the role', trouble: true},
  held: {sign: 'II', words: 'held'},
  trial: {sign: '◐', words: 'on trial'},
  serving: {sign: '↻', words: 'serving, evidence due'},
  behind: {sign: '○', words: 'on another deployment'},
  unheard: {sign: '·', words: 'being asked'},
  ready: {sign: '✓', words: 'ready'},
};

const natural = new Intl.Collator('en', {numeric: true}).compare;

/** @param {Role[]} roles @returns {Role[]} */
export function prepare(roles) {
  for (const role of roles) {
    for (const tile of role.tiles) {
      tile.role = role.name;
      tile.key = `${role.name}/${tile.address}`;
      tile.title = tile.name || tile.address;
    }
    role.tiles.sort((a, b) => !a.name - !b.name || natural(a.title, b.title) || natural(a.address, b.address));
  }
  const rolling = role => role.deployments.length > 1;
  return roles.sort((a, b) => !a.name - !b.name || rolling(b) - rolling(a) || natural(a.name, b.name));
}

/** @param {Tile} tile @returns {string} */
export function verdict(tile) {
  const {words} = kinds[tile.kind];
  return tile.reason && ['failed', 'pending'].includes(tile.kind) ? `${words} (${tile.reason})` : words;
}

const fields = new Map([['is', 'kind'], ['role', 'role'], ['deployment', 'deployment']]);

/**
 * Every word must match, and with a - before it must not. is:, role: and deployment: match exactly, and so does
 * the name of a state. Any other word matches a whole word of a tile's text or, if no tile has that, the start of one.
 * @param {string[]} words @param {Tile[]} tiles @returns {(tile: Tile) => boolean}
 */
export function matcher(words, tiles) {
  const tests = words.map(word => word.toLowerCase()).map(word => {
    if (!/^-./.test(word)) return wordMatcher(word, tiles);
    const matches = wordMatcher(word.slice(1), tiles);
    return tile => !matches(tile);
  });
  return tile => tests.every(test => test(tile));
}

function wordMatcher(word, tiles) {
  const [, prefix, value] = (Object.hasOwn(kinds, word) ? `is:${word}` : word).match(/^(\w+):(.*)/) ?? [];
  // A node that has never answered may have any role.
  if (prefix === 'role') return tile => tile.role.toLowerCase() === value || tile.role === '' && tile.kind !== 'absent';
  if (fields.has(prefix)) return tile => tile[fields.get(prefix)]?.toLowerCase() === value;
  const text = tile => [tile.title, tile.address, tile.role, verdict(tile), tile.deployment, tile.cause, ...tile.labels ?? []].join(' ');
  const start = `(?<![\\p{L}\\d_])${word.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&')}`;
  const whole = new RegExp(`${start}(?![\\p{L}\\d_]|\\.\\d)`, 'iu');
  const pattern = tiles.some(tile => whole.test(text(tile))) ? whole : new RegExp(start, 'iu');
  return tile => pattern.test(text(tile));
}

/** @param {string[]} words of the filter @returns {string} what is wrong with them, if anything */
export function filterHint(words) {
  const states = Object.keys(kinds);
  const unknown = words.map(word => word.toLowerCase().match(/^-?is:(.*)/)?.[1]).find(state => state !== undefined && !states.includes(state));
  if (unknown === undefined) return '';
  const likely = states.filter(state => state.startsWith(unknown));
  return `There is no state "${unknown}". Try ${(likely.length > 0 ? likely : states).map(state => `is:${state}`).join(', ')}.`;
}

/** @param {Tile[]} tiles @returns {[string, number][]} how many there are of each kind, the gravest first */
export function countKinds(tiles) {
  return Object.keys(kinds).map(kind => [kind, tiles.filter(t => t.kind === kind).length]).filter(([, n]) => n > 0);
}

/** @param {Tile[]} tiles @returns {Group[]} the gravest and largest first */
export function troubles(tiles) {
  const groups = new Map();
  for (const tile of tiles) {
    if (!kinds[tile.kind].trouble || tile.reason === 'settling') continue;
    // A node that is silent or forged is so for all its roles.
    const role = tile.deployment === undefined ? '' : tile.role;
    const key = JSON.stringify([verdict(tile), role, tile.deployment, tile.shape]);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(tile);
  }
  const rank = group => Object.keys(kinds).indexOf(group.tiles[0].kind);
  return [...groups].map(([key, members]) => ({key, tiles: members, cause: commonWords(members)}))
    .sort((a, b) => rank(a) - rank(b) || b.tiles.length - a.tiles.length || natural(a.key, b.key));
}

/** @param {Tile[]} tiles whose causes have one shape @returns {string} */
function commonWords(tiles) {
  const causes = tiles.map(tile => (tile.cause ?? '').split(' '));
  return causes[0].map((_, i) => {
    const words = [...new Set(causes.map(cause => cause[i]))].sort(natural);
    if (words.length === 1) return words[0];
    return words.every(word => /^\d+$/.test(word)) ? `${words[0]}–${words.at(-1)}` : '…';
  }).join(' ');
}
