package org.example.util;

import junit.framework.TestCase;

public class DateParserTest extends TestCase {
    private DateParser parser;

    protected void setUp() {
        parser = new DateParser("yyyy-MM-dd");
    }

    public void testLeapDay() throws Exception {
        assertEquals(29, parser.parse("2024-02-29").getDay());
    }

    public void testEmptyText() {
        assertNull(parser.parse(""));
    }
}
