import { crashSweep } from './sweep.js';

crashSweep('hcloud');
