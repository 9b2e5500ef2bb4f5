import type { Region } from './region.js';
import { items, text, type Xml } from './xml.js';

/** An EC2 resource's tags as they are now, in the form of a `tagSet`. */
export async function currentTags(region: Region, id: string): Promise<Xml> {
  const reply = await region.ec2('DescribeTags', { 'Filter.1.Name': 'resource-id', 'Filter.1.Value.1': id });
  return { item: items(reply, 'tagSet').map(({ key, value }) => ({ key, value })) };
}

/** moto goes on listing a launch template with the tags that it was created with. */
export async function withTemplateTags(reply: Xml, region: Region): Promise<Xml> {
  for (const template of items(reply, 'launchTemplates')) {
    template.tagSet = await currentTags(region, text(template, 'launchTemplateId'));
  }
  return reply;
}
