import { join } from 'node:path';
import Sequencer from '@jest/test-sequencer';

const isUnit = ({ path }) => path.startsWith(join(import.meta.dirname, '../../packages'));

/** Unit tests are short, so they go last and keep every worker busy to the end. A new machine has no timings to go by. */
export default class extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => isUnit(a) - isUnit(b));
  }
}
