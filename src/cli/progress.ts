import { MultiBar, type SingleBar } from 'cli-progress';
import { formatDuration } from '../policy/duration.ts';
import { plain } from './output.ts';

const LINE_EVERY = 5000;

export interface Progress {
  /** `left` is undefined while the total is not known. */
  update(name: string, figures: { done: number; left: number | undefined; perSecond: number }): void;
  stop(): void;
}

/** Progress on stderr: bars on a terminal, and a plain line every few seconds elsewhere. `verb` is as in "removed". */
export function showProgress(verb: string): Progress {
  const terminal = process.stderr.isTTY
    ? new MultiBar({
        format: '{name} {bar} {text}',
        barsize: 24,
        barCompleteChar: '█',
        barIncompleteChar: '░',
        clearOnComplete: true,
        gracefulExit: false,
      })
    : undefined;
  const bars = new Map<string, SingleBar>();
  const printed = new Map<string, number>();

  return {
    update(name, { done, left, perSecond }) {
      const rest = !left
        ? ''
        : `, ${left.toLocaleString('en')} to go, about ${formatDuration(Math.ceil(left / perSecond) * 1000, 2)} left`;
      const text = `${done.toLocaleString('en')} ${verb}, ${Math.round(perSecond).toLocaleString('en')}/s${rest}`;
      if (terminal) {
        const bar = bars.get(name) ?? terminal.create(1, 0);
        bars.set(name, bar);
        bar.update(left === undefined ? 0 : done / (done + left), { name: plain(name), text });
      } else if (performance.now() - (printed.get(name) ?? -LINE_EVERY) >= LINE_EVERY) {
        printed.set(name, performance.now());
        process.stderr.write(`${plain(name)}: ${text}\n`);
      }
    },
    stop() {
      if (bars.size > 0) terminal?.stop();
    },
  };
}
