export { imageFactory, type Extension, type ImageFactory, type ImageFactoryOptions } from './client.js';
export {
  diskImageUrl,
  installerImage,
  parseInstallerImage,
  type DiskImageOptions,
  type ImageOptions,
} from './images.js';
export { ECR_HELPER, ECR_SCHEMATIC_ID, amiSchematicId } from './official-ami.js';
export { EMPTY_SCHEMATIC_ID, schematicFor, schematicId, type Schematic, type SchematicOptions } from './schematic.js';
