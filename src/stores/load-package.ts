import { createRequire } from 'node:module';
import { ShelflifeError } from '../policy/error.ts';

const require = createRequire(import.meta.url);

/** Loads a driver when it is first needed, or says what to install. */
export function loadPackage<T>(specifier: string): T {
  try {
    require.resolve(specifier);
  } catch (cause) {
    const [name] = specifier.split('/');
    throw new ShelflifeError('MISSING_PACKAGE', `The package ${name} is not installed.`, {
      hint: `Run: npm install ${name}`,
      cause,
    });
  }
  return require(specifier) as T;
}
