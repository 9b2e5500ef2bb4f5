import { crashSweep } from './sweep.js';

crashSweep('aws');
