import { startMoto as start } from '../../packages/sandbox/src/aws/moto.js';
import { judge } from './judges.js';

/** Use it inside `describeWithJudges(['moto_server'], ...)`. */
export const startMoto = () => start({ command: judge('moto_server') });
