import { createCharts, forecastBars } from './charts.js';
import { byId, h, show } from './elements.js';
import { figures, findingRows, headline, historyRows, policyRows, verdict, workerRows } from './sections.js';
import { number, timeOfDay } from './words.js';

const THEME_KEY = 'shelflife-theme';
const GIVE_UP_AFTER = 30_000;
/** On Firestore, counts are renewed rarely. The page says so once they are this old. */
const OLD_COUNT = 30_000;

const charts = createCharts(byId('removals'), byId('lateness'));
const choice = byId('choice');

/** Loads a view now and then, while the page is in sight. Gives the function that loads it at once. */
function follow(view, every, draw, failed = () => undefined) {
  let timer;
  let latest;
  const load = async () => {
    clearTimeout(timer);
    if (document.hidden) return;
    const query = choice.value ? `?${new URLSearchParams({ policy: choice.value })}` : '';
    const request = fetch(`_/${view}.json${query}`, { signal: AbortSignal.timeout(GIVE_UP_AFTER) })
      .then((response) => (response.ok ? response.json() : { refused: response.status }))
      .catch(() => undefined);
    latest = request;
    const data = await request;
    if (latest !== request) return;
    timer = setTimeout(load, every);
    if (data && !data.refused) draw(data);
    else failed(data?.refused);
  };
  document.addEventListener('visibilitychange', load);
  load();
  return load;
}

function announce(lines, stale) {
  show(byId('verdict'), lines);
  document.title = `${lines[0].textContent} · shelflife`;
  document.body.classList.toggle('stale', stale);
}

function drawStatus(status) {
  show(byId('store'), status.store);
  if (status.error) {
    const { message, hint = '' } = status.error;
    announce(headline('bad', 'The database cannot be read', `${message} ${hint}`), true);
    return;
  }
  announce(verdict(status), false);
  show(byId('clock'), timeOfDay(status.now));
  show(byId('counted'), status.now - status.countedAt > OLD_COUNT && `Counted at ${timeOfDay(status.countedAt)}`);
  show(byId('figures'), figures(status));
  show(byId('policies'), policyRows(status));
  show(byId('workers'), workerRows(status));
  show(byId('history'), historyRows(status));
  const options = status.policies.map(({ policy }) => h('option', { value: policy }, policy));
  show(choice, h('option', { value: '' }, 'All policies'), options);
  charts.update(status);
}

function drawLostContact(httpStatus) {
  const advice = [401, 403].includes(httpStatus) ? 'Reload the page to sign in.' : 'The page keeps trying.';
  announce(headline('bad', 'No answer from shelflife', `What is shown is out of date. ${advice}`), true);
}

function drawForecast({ bars }) {
  const total = bars.reduce((sum, { count }) => sum + count, 0);
  const more = bars.some(({ atLeast }) => atLeast) ? '+' : '';
  show(byId('forecast-total'), h('span', h('b', number(total) + more), ' records within a year'));
  show(byId('forecast'), forecastBars(bars));
}

function drawFindings(report) {
  show(byId('findings'), findingRows(report));
  show(byId('checked'), report.at && `Checked at ${timeOfDay(report.at)}`);
}

const reloads = [follow('status', 1000, drawStatus, drawLostContact), follow('forecast', 5000, drawForecast)];
follow('doctor', 30_000, drawFindings);
choice.addEventListener('change', () => {
  for (const reload of reloads) reload();
});

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const systemTheme = () => (systemIsDark.matches ? 'dark' : 'light');
const otherTheme = () => (document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark');

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? systemTheme();
  show(byId('theme'), otherTheme() === 'dark' ? 'Dark theme' : 'Light theme');
  charts.repaint();
}

byId('theme').addEventListener('click', () => {
  if (otherTheme() === systemTheme()) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, otherTheme());
  applyTheme();
});
systemIsDark.addEventListener('change', applyTheme);
applyTheme();
