export { imageFactory, type Extension, type ImageFactory, type ImageFactoryOptions } from './client.js';
export {
  diskImageUrl,
  installerImage,
  parseInstallerImage,
  type DiskImageOptions,
  type ImageOptions,
} from './images.js';
export { EMPTY_SCHEMATIC_ID, schematicFor, schematicId, type Schematic, type SchematicOptions } from './schematic.js';
