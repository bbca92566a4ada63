import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { ConfigError, type ConfigPath } from '../policy/config-error.ts';
import { ShelflifeError } from '../policy/error.ts';
import { validateConfig } from '../policy/validate.ts';
import type { ShelfOptions } from '../shelf.ts';
import { parseConfigText } from './parse-text.ts';

const NAMES = ['shelflife.yaml', 'shelflife.yml', 'shelflife.json'];
const LARGEST = 512 * 1024;

export interface ConfigFile {
  readonly file: string;
  readonly options: ShelfOptions & { store?: string | undefined; baseDir: string };
  /** Gives an error about a place in this config its file and line. Other errors pass through. */
  locate(error: unknown): unknown;
}

/** The config file in the working directory, if there is one. */
export function findConfig(): string | undefined {
  const found = NAMES.filter((name) => existsSync(name));
  if (found.length < 2) return found[0];
  throw new ShelflifeError('CONFIG', `There are two configs here: ${found.join(' and ')}.`, {
    hint: 'Remove one, or choose with --config.',
  });
}

function readBytes(file: string): Buffer {
  let problem: string;
  try {
    const stats = statSync(file);
    if (stats.isFile() && stats.size <= LARGEST) return readFileSync(file);
    problem = stats.isFile() ? `is larger than the limit of ${LARGEST / 1024} KiB` : 'is not a file';
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    problem = code === 'ENOENT' ? 'does not exist' : `cannot be read (${code})`;
  }
  throw new ShelflifeError('CONFIG', `The config ${file} ${problem}.`, {
    hint: 'Name your config with --config, or write one with `shelflife init`.',
  });
}

export function readConfig(file: string = findConfig() ?? 'shelflife.yaml'): ConfigFile {
  const { value, lineOf } = parseConfigText(legacyHookDecode(readBytes(file), 'utf-8'), file);
  const placed = (path: ConfigPath, { message, hint }: ShelflifeError): ShelflifeError =>
    new ShelflifeError('CONFIG', `${file}:${lineOf(path)}: ${message}`, { hint });
  const locate = (error: unknown): unknown => (error instanceof ConfigError ? placed(error.path, error) : error);
  try {
    const { store, policies, alerts } = validateConfig(value);
    return { file, locate, options: { store, policies, alerts, baseDir: dirname(resolve(file)) } };
  } catch (error) {
    throw locate(error);
  }
}

/**
 * Reads `shelflife.yaml`, or another YAML or JSON file, so that the application and the command share their policies.
 *
 * @example const shelf = shelflife({ ...loadConfig(), store: mongodb(db) });
 */
export function loadConfig(file?: string): ShelfOptions {
  return readConfig(file).options;
}
