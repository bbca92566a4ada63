import { h, show } from './elements.js';
import uPlot from './uplot.js';
import { axisTime, duration, number, shortNumber, timeOfDay, UNKNOWN } from './words.js';

const HEIGHT = 168;
const SHORTEST_SPAN = 60_000;
const HALF_LABEL = 20;
const FONT = '11px system-ui, sans-serif';
const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

/** A canvas cannot use the style sheet's colours, so each is looked up on a swatch when the chart is drawn. */
function colour(name, alpha = 1) {
  const swatch = document.body.appendChild(h(`span.swatch.${name}`, { hidden: '' }));
  return () => getComputedStyle(swatch).color.replace(')', `, ${alpha})`);
}

const fits = (plot, time) => plot.valToPos(time, 'x') < plot.over.clientWidth - HALF_LABEL;

function axes(label, steps) {
  const common = { stroke: colour('quiet'), font: FONT, ticks: { show: false } };
  return [
    {
      ...common,
      grid: { show: false },
      size: 24,
      space: 56,
      incrs: [60_000, 120_000],
      values: (plot, times) => times.map((time) => (fits(plot, time) ? axisTime(time) : '')),
    },
    {
      ...common,
      grid: { stroke: colour('quiet', 0.16), width: 1 },
      size: 52,
      space: 34,
      incrs: steps,
      values: (_, values) => values.map(label),
    },
  ];
}

/** A live chart whose caption reads out the latest values, or those under the pointer or the arrow keys. */
function createChart(figure, { lines, format, axisFormat, steps }) {
  const box = figure.querySelector('.plot');
  const readOut = ({ data, cursor }) => {
    const pointed = cursor.idx ?? undefined;
    const index = pointed ?? data.at(-1).findLastIndex((value) => value !== null);
    const values = lines.map(({ label, tone }, line) => {
      const value = data[line + 1][index] ?? undefined;
      return h('span', h(`span.swatch.${tone}`), h('b', value === undefined ? UNKNOWN : format(value)), ` ${label}`);
    });
    show(figure.querySelector('.readout'), values, pointed !== undefined && h('span', timeOfDay(data[0][pointed])));
  };
  const plot = new uPlot(
    {
      width: box.clientWidth,
      height: HEIGHT,
      ms: 1,
      padding: [10, 6, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: {
        x: { range: (_, min, max) => [Math.min(min, max - SHORTEST_SPAN), max] },
        y: { range: (_, __, max) => [0, Math.max(max * 1.15, 4)] },
      },
      axes: axes(axisFormat, steps),
      series: [
        {},
        ...lines.map(({ tone }) => ({
          stroke: colour(tone),
          fill: colour(tone, 0.12),
          width: 1.75,
          // A value with no neighbour draws no line, so it gets a dot.
          points: { show: false, size: 4, fill: colour(tone), filter: lonePoints },
        })),
      ],
      hooks: { setCursor: [readOut], setData: [readOut] },
    },
    [[], ...lines.map(() => [])],
    box,
  );

  new ResizeObserver(() => plot.setSize({ width: box.clientWidth, height: HEIGHT })).observe(box);
  Object.assign(box, { tabIndex: 0, role: 'img' });
  box.ariaLabel = `${figure.querySelector('h3').textContent}, in the last five minutes. Arrow keys read the values.`;
  box.addEventListener('blur', () => plot.setCursor({ left: -1, top: -1 }));
  box.addEventListener('keydown', (event) => {
    if (!(event.key in KEY_STEPS)) return;
    event.preventDefault();
    const [times] = plot.data;
    const index = Math.max(0, Math.min(times.length - 1, (plot.cursor.idx ?? times.length) + KEY_STEPS[event.key]));
    plot.setCursor({ left: plot.valToPos(times[index], 'x'), top: 0 });
  });
  return plot;
}

function lonePoints({ data }, line) {
  const isGap = (index) => (data[line][index] ?? null) === null;
  return [...data[line].keys()].filter((index) => !isGap(index) && isGap(index - 1) && isGap(index + 1));
}

const roundSteps = (unit, powers) => powers.flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power * unit));

export function createCharts(removalsFigure, latenessFigure) {
  const removals = createChart(removalsFigure, {
    lines: [{ label: 'records', tone: 'good' }],
    format: number,
    axisFormat: shortNumber,
    steps: roundSteps(1, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]),
  });
  const lateness = createChart(latenessFigure, {
    lines: [
      { label: 'average', tone: 'calm' },
      { label: 'worst', tone: 'accent' },
    ],
    format: duration,
    axisFormat: (ms) => (ms === 0 ? '0' : duration(ms)),
    steps: [
      ...roundSteps(1, [0, 1, 2, 3]),
      ...[10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 43_200].map((seconds) => seconds * 1000),
      ...roundSteps(86_400_000, [0, 1, 2, 3, 4, 5]),
    ],
  });
  return {
    update({ now, slot, series: { perSecond, average, worst } }) {
      const times = perSecond.map((_, index) => now - (perSecond.length - 1 - index) * slot);
      removals.setData([times, perSecond]);
      lateness.setData([times, average, worst]);
    },
    repaint() {
      for (const plot of [removals, lateness]) plot.redraw(false);
    },
  };
}

export function sparkline(values) {
  const top = Math.max(...values, 1);
  const points = values.map((value, index) => `${index},${(23 - (value / top) * 21).toFixed(1)}`).join(' ');
  const last = Math.max(values.length - 1, 1);
  return h(
    `svg.sparkline.${values.some(Boolean) ? 'good' : 'idle'}`,
    { viewBox: `0 0 ${last} 24`, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
    points && [h('path.area', { d: `M0,24 ${points} V24` }), h('path.line', { d: `M${points}` })],
  );
}

export function forecastBars(bars) {
  const top = Math.max(...bars.map(({ count }) => count), 1);
  return bars.map(({ within, count, atLeast }, index) => {
    const from = index === 0 ? 'now' : duration(bars[index - 1].within);
    const value = atLeast && count === 0 ? '?' : `${shortNumber(count)}${atLeast ? '+' : ''}`;
    const width = count === 0 ? 0 : Math.max((count / top) * 100, 1);
    return h(
      'li',
      h('span', `${from} – ${duration(within)}`),
      h('svg', { 'aria-hidden': 'true' }, h('rect', { width: `${width}%`, height: '100%', rx: 2 })),
      h('b', value),
    );
  });
}
