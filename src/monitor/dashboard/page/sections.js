import { sparkline } from './charts.js';
import { h } from './elements.js';
import { ago, counted, dateAndTime, duration, number, UNKNOWN } from './words.js';

const STATES = {
  held: ['warn', 'Held'],
  failed: ['bad', 'Failed'],
  blocked: ['bad', 'Outbox full'],
  paused: ['quiet', 'Paused'],
  waiting: ['calm', 'Outside window'],
};
const SEVERITIES = { error: ['bad', 'Error'], warning: ['warn', 'Warning'], info: ['calm', 'Note'] };
const NAMES_IN_VERDICT = 3;
const HISTORY_SHOWN = 5;

const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);
const badge = ([tone, label]) => h(`span.badge.${tone}`, label);
const empty = (text) => h('li.empty', prose(text));
const figure = (label, value) => h('div', h('dt', label), h('dd', value));
/** `bdi` keeps a right-to-left name from reordering the words around it. */
const name = (text) => h('bdi', text);

function stateOf({ state, error, late, outbox, stuck, worker }) {
  if (STATES[state]) return STATES[state];
  if (error) return ['bad', 'Failing'];
  if (late) return ['warn', 'Late'];
  if (outbox?.parked > 0) return ['warn', 'Records parked'];
  if (stuck.length > 0) return ['warn', 'Cannot expire'];
  return worker ? ['good', 'On time'] : ['quiet', 'No worker'];
}

const isTroubled = (policy) => ['warn', 'bad'].includes(stateOf(policy)[0]);

export const headline = (tone, title, detail) => [h(`h1.${tone}`, title), h('p', detail)];

export function verdict({ policies, workers }) {
  const troubled = policies.filter(isTroubled);
  if (troubled.length > 0) {
    const tone = troubled.some((policy) => stateOf(policy)[0] === 'bad') ? 'bad' : 'warn';
    const named = troubled
      .slice(0, NAMES_IN_VERDICT)
      .flatMap((policy, index) => [index > 0 && ' · ', name(policy.policy), `: ${stateOf(policy)[1].toLowerCase()}`]);
    const more = troubled.length - NAMES_IN_VERDICT;
    const title = `${counted(troubled.length, 'policy needs', 'policies need')} attention`;
    return headline(tone, title, [...named, more > 0 && ` · and ${more} more`]);
  }
  if (workers.length === 0) {
    return headline('quiet', 'No worker is running', 'Expired records are removed only when a sweep runs.');
  }
  const resting = policies.filter((policy) => stateOf(policy)[0] !== 'good').length;
  const rest = resting > 0 ? `; ${number(resting)} not removing at present` : '';
  return headline('good', 'Data is expiring on time', `${counted(policies.length, 'policy', 'policies')}${rest}.`);
}

const backlogOf = (policies) =>
  policies.every(({ backlog }) => backlog === undefined)
    ? UNKNOWN
    : number(sum(policies.map(({ backlog }) => backlog))) + (policies.some((one) => one.backlogAtLeast) ? '+' : '');

export function figures({ policies, slot, lastMinute }) {
  const lateness = lastMinute.worst.filter((worst) => worst !== null);
  return [
    figure('Removed, last minute', number(Math.round((sum(lastMinute.perSecond) * slot) / 1000))),
    figure('Worst lateness', lateness.length > 0 ? duration(Math.max(...lateness)) : UNKNOWN),
    figure('Backlog', backlogOf(policies)),
    figure('Oldest overdue', overdueOf(policies)),
  ];
}

/** Messages put commands in backticks. */
const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h('code', part) : part));
const fix = (text) => text && h('p.fix', h('b', 'Fix '), prose(text));

/** With no index, a store can count a backlog but cannot tell its age. */
function overdueOf(policies) {
  const oldest = Math.max(0, ...policies.map(({ lateness }) => lateness ?? 0));
  if (oldest > 0) return duration(oldest);
  return policies.every(({ backlog }) => backlog === 0) ? 'none' : UNKNOWN;
}

function notesOf({ policy, hold, error, stuck, outbox }) {
  const parked = outbox?.parked > 0 && {
    message: `${counted(outbox.parked, 'record')} could not be delivered.`,
    hint: `Mend the receiver, then run \`shelflife retry\` for ${policy}.`,
  };
  return [error, hold, parked, ...stuck]
    .filter(Boolean)
    .map((note) => h(`div.note.${note === error ? 'bad' : 'warn'}`, h('p', prose(note.message)), fix(note.hint)));
}

export function policyRows({ policies, now }) {
  if (policies.length === 0) return empty('There are no policies.');
  const troubledFirst = policies.toSorted((a, b) => isTroubled(b) - isTroubled(a));
  return troubledFirst.map((policy) => {
    const { lastSuccess, outbox } = policy;
    return h(
      'li.policy',
      h('div', h('div.title', h('h3', name(policy.policy)), badge(stateOf(policy))), h('p', policy.description)),
      sparkline(policy.recent),
      h(
        'dl',
        figure('Backlog', backlogOf([policy])),
        figure('Overdue', overdueOf([policy])),
        figure('Outbox', outbox ? number(outbox.waiting) : UNKNOWN),
        figure('Up to date', lastSuccess === undefined ? UNKNOWN : ago(lastSuccess, now)),
      ),
      notesOf(policy),
    );
  });
}

export function findingRows({ findings, error }) {
  if (error) return h('li', h('p', `The doctor could not check. ${error.message}`), fix(error.hint));
  if (findings.length === 0) return empty('The doctor found nothing wrong.');
  return findings.map(({ severity, collection, message, fix: remedy }) =>
    h(
      'li.finding',
      h('div.title', h('h3', name(collection ?? 'Database')), badge(SEVERITIES[severity])),
      h('p', prose(message)),
      fix(remedy),
    ),
  );
}

export function workerRows({ workers, now }) {
  if (workers.length === 0) return empty('None is running. Start one with `shelflife run`.');
  return workers
    .toSorted((a, b) => b.policies.length - a.policies.length)
    .map(({ host, pid, startedAt, policies }) =>
      h(
        'li.worker',
        h('div.title', h('h3', name(host)), h('span.aside', `pid ${pid} · started ${ago(startedAt, now)}`)),
        h('p.chips', policies.length > 0 ? policies.map(name) : 'Standing by'),
      ),
    );
}

export function historyRows({ history }) {
  if (history.length === 0) return empty('Nothing has been approved, paused or resumed lately.');
  return history
    .toSorted((a, b) => b.at - a.at)
    .slice(0, HISTORY_SHOWN)
    .map(({ at, policy, what, detail }) =>
      h('li.event', { title: detail }, h('p', h('b', name(policy)), ` ${what}`), h('span.aside', dateAndTime(at))),
    );
}
