package org.example.analysis;

import java.io.IOException;
import org.apache.lucene.analysis.TokenFilter;
import org.apache.lucene.analysis.TokenStream;
import org.apache.lucene.analysis.tokenattributes.CharTermAttribute;

public final class WelshStemFilter extends TokenFilter {
    private final WelshStemmer stemmer = new WelshStemmer();
    private final CharTermAttribute term = addAttribute(CharTermAttribute.class);

    public WelshStemFilter(TokenStream words) {
        super(words);
    }

    @Override
    public boolean incrementToken() throws IOException {
        boolean more = input.incrementToken();
        if (more && term.length() > 3) { // shorter words have no ending
            term.setLength(stemmer.stem(term.buffer(), term.length()));
        }
        return more;
    }
}
