<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="unskew" tests="{{ cases.len() }}" failures="{{ failures }}" errors="{{ errors }}">
    {%- for case in cases %}
    <testcase classname="unskew" name="{{ case.file }}" file="{{ case.file }}">
      {%- if let Some((element, names)) = case.outcome %}
      <{{ element }} message="{{ names }}">{{ case.details }}</{{ element }}>
      {%- else if !case.details.is_empty() %}
      <system-out>{{ case.details }}</system-out>
      {%- endif %}
    </testcase>
    {%- endfor %}
  </testsuite>
</testsuites>
