import { ShelflifeError } from './error.ts';

export type ConfigPath = readonly (string | number)[];

/** A fault at one place in a config. The file reader turns `path` into a line. */
export class ConfigError extends ShelflifeError {
  readonly path: ConfigPath;

  constructor(path: ConfigPath, message: string, hint: string | undefined) {
    super('CONFIG', path.length > 0 ? `${path.join('.')}: ${message}` : message, { hint });
    this.path = path;
  }
}

/** Runs a parser, and lays its refusal at `path`. */
export function at<T>(path: ConfigPath, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    const refusal = error instanceof ShelflifeError && (error.code === 'USAGE' || error.code === 'CONFIG');
    throw refusal ? new ConfigError(path, error.message, error.hint) : error;
  }
}
