<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
{% macro paragraph(text, side, size) %}
<w:p><w:pPr><w:spacing w:before="20" w:after="20"/><w:jc w:val="{{ side }}"/></w:pPr><w:r><w:rPr><w:sz w:val="{{ size }}"/></w:rPr><w:t xml:space="preserve">{{ text }}</w:t></w:r></w:p>
{% endmacro %}
{% set count = rows[0] | length %}
{% set widths = [2800] + [6200 // (count - 1)] * (count - 1) %}
<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>
<w:tbl>
<w:tblPr><w:tblW w:w="0" w:type="auto"/><w:tblBorders><w:top w:val="single" w:sz="6"/></w:tblBorders></w:tblPr>
<w:tblGrid>{% for width in widths %}<w:gridCol w:w="{{ width }}"/>{% endfor %}</w:tblGrid>
{% for row in rows %}
{% set is_ruled = loop.index0 in ruled %}
<w:tr>
{% for cell in row %}
<w:tc><w:tcPr><w:tcW w:w="{{ widths[loop.index0] }}" w:type="dxa"/>{% if is_ruled %}<w:tcBorders><w:bottom w:val="single" w:sz="6"/></w:tcBorders>{% endif %}</w:tcPr>
{{ paragraph(cell, "left" if loop.first else "center", 22) }}</w:tc>
{% endfor %}
</w:tr>
{% endfor %}
</w:tbl>
{{ paragraph(note, "left", 18) }}
</w:body></w:document>
