import pLimit from 'p-limit';

const AT_ONCE = 16;
/** A look that takes longer gives up its place, so that slow policies cannot stop the others. */
const LONGEST_TURN = 250;

export type LookQueue = <T>(look: () => Promise<T>) => Promise<T>;

/** Runs looks a few at a time: hundreds of policies must not flood a slow database, or use up its client's pool. */
export function lookQueue(): LookQueue {
  const places = pLimit(AT_ONCE);
  return (look) =>
    new Promise((resolve, reject) => {
      const occupy = (leave: (value?: unknown) => void): void => {
        const timer = setTimeout(leave, LONGEST_TURN);
        look()
          .then(resolve, reject)
          .finally(() => leave(clearTimeout(timer)));
      };
      void places(() => new Promise(occupy));
    });
}
