import { isAbsolute, relative, resolve } from 'node:path';
import type { Command } from 'commander';
import { type ConfigFile, readConfig } from '../config/load-config.ts';
import type { Core } from '../engine/core.ts';
import { ShelflifeError } from '../policy/error.ts';
import type { Shelf } from '../shelf.ts';
import { coreOf, shelflife } from '../shelflife.ts';
import { printError } from './output.ts';

/** The options that every command takes. */
export interface Globals {
  readonly config?: string;
  readonly json?: boolean;
}

export interface Session<Options> {
  readonly shelf: Shelf;
  readonly core: Core;
  readonly options: Options & Globals;
  /** Undefined if the command was given a store in place of a config. */
  readonly config: ConfigFile | undefined;
}

/** Gives `false` if something needs attention, which makes the exit status 1. */
type Work<Options> = (session: Session<Options>) => Promise<boolean>;

/** A path is typed from the working directory, but read from the config's folder. */
export function addressFrom(dir: string, typed: string): string {
  const store = typed.trim();
  const [, path] = /^sqlite:(?:\/\/)?(.+)/is.exec(store) ?? [];
  return path === undefined || path === ':memory:' || isAbsolute(path)
    ? store
    : `sqlite:${relative(dir, resolve(path))}`;
}

/**
 * Runs a command on the shelf that the config describes, and closes it. With `store`, the shelf is on that store, and
 * has policies only if --config is given too.
 */
export async function withShelf<Options = object>(
  command: Command,
  work: Work<Options>,
  store?: string,
): Promise<void> {
  const options = command.optsWithGlobals() as Options & Globals;
  const config = store === undefined || options.config !== undefined ? readConfig(options.config) : undefined;
  let shelf: Shelf;
  try {
    shelf = shelflife({
      policies: {},
      ...config?.options,
      ...(store !== undefined && { store: addressFrom(config?.options.baseDir ?? '.', store) }),
    });
  } catch (error) {
    throw config ? config.locate(error) : error;
  }
  // A command prints the errors that stop it or a policy. An alert that was not sent stops neither.
  shelf.on('failure', ({ policy, error }) => {
    if (policy === undefined && error.code === 'DELIVERY' && command.name() !== 'run') printError(error, false);
  });
  try {
    if (!(await work({ shelf, core: coreOf(shelf), options, config }))) process.exitCode = 1;
  } finally {
    await shelf.close();
  }
}

/** Aborts on SIGINT or SIGTERM, so that the step in hand can finish. A second signal ends the process at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const interrupt = (): void => {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
    controller.abort();
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return controller.signal;
}

/** A command with nothing to do must not pass for one that has done its work. */
export function requirePolicies({ policies }: { readonly policies: readonly unknown[] }): void {
  if (policies.length > 0) return;
  throw new ShelflifeError('CONFIG', 'The config has no policies.', {
    hint: 'Add one, or uncomment one that `init` wrote.',
  });
}
